from dataclasses import replace

import numpy as np
import pytest

from bench.judging.results import Options, Results
from bench.judging.summary import summarise
from bench.planning.entries import named_method
from bench.report.papers.paper_tables import literature_section
from bench.report.papers.published import literature
from tasks.loading import load_task
from tests.bench.report.made_up import GOLD, IDS, TERMS, MadeUp

LIKE_CLARK = {"task": "mnli", "encoder": "bert-base-uncased", "train_rows": 392_702}
LIKE_CLARK["terms"] = TERMS | {"lr": 5e-5, "head_lr": 5e-5, "warmup": 0.1}
ROWS = {"bert": [60, 62, 67], "poe[bias=overlap]": [20, 22, 21]}


def tables(made):
    section = literature_section(summarise(Results(made.store, made.protocol), Options()))
    return {table.heading.removeprefix("Beside "): table for table in section.tables}


def figures(table, method, test_set):
    return [cell.value for row in table.entries if row.name == method for cell in row.cells[test_set]]


def test_each_figure_names_a_row_and_a_set_that_a_run_can_have():
    for one in literature():
        task = load_task(one.task)
        assert set(one.test_sets) <= set(task.test)
        assert one.attribute in ("", task.attribute_name)
        assert all(one.gain(claim) > 0 for claim in one.claims)
        for name, _ in one.figures:
            method, _, bias = name.removesuffix("]").partition("[bias=")
            row = named_method(method).with_stored({"bias": bias} if bias else {})
            assert row.name + row.changes() == name


@pytest.mark.parametrize(("changes", "verdict"), [({}, "holds;"), ({"terms": TERMS}, "holds in direction;")])
def test_figures_stand_side_by_side_and_are_compared_only_in_the_papers_set_up(out, changes, verdict):
    table = tables(MadeUp(out, ("matched", "hans"), **LIKE_CLARK | changes).add_all(ROWS))["Clark et al. 2019"]
    assert figures(table, "poe[bias=overlap]", "hans") == ["89.50", "67.92"]
    assert figures(table, "reweight[bias=overlap]", "hans") == ["", "69.19"]
    assert ("cannot be compared" in table.caption) == bool(changes)
    (claim,) = [note for note in table.notes if note.startswith("The claim")]
    assert ("published +5.52, here +21.0" in claim, verdict in claim) == (True, True)


def test_ours_are_scored_by_each_papers_own_rule_for_hans(out):
    made = MadeUp(out, ("hans",), **LIKE_CLARK, labels=["e", "n", "c"], train_label_counts=[1, 1, 1])
    coarse = {"labels": ["e", "non-e"], "of_training_label": [0, 1, 1]}
    made.store.save_set("whole", {"ids": IDS, "gold": GOLD.tolist(), "clusters": list(range(200)), **coarse})
    made.store.save_scores(made.protocol, made.add("bert", []), 1, {"whole": np.log([[0.4, 0.3, 0.3]] * 200)})
    found = tables(made)
    assert figures(found["McCoy et al. 2020"], "bert", "hans") == ["75.00", "56.7"]
    assert figures(found["Clark et al. 2019"], "bert", "hans") == ["25.00", "62.40"]


@pytest.mark.parametrize("attribute", ["nobody/no/never/nothing", "genre"])
def test_worst_group_figures_need_the_papers_groups_and_are_never_its_experiment(out, attribute):
    made = MadeUp(out, ("matched",), **LIKE_CLARK).add_all(ROWS)
    groups = {
        "columns": ["label", attribute],
        "slices": [["S", "a"], ["S", "b"]],
        "slice_of_row": [0] * 100 + [1] * 100,
    }
    made.store.save_set("groups", {"breakdowns": [groups]})
    made.protocol = replace(made.protocol, test_sets={"matched": {"digest": "whole", "origin": "", "groups": "groups"}})
    table = tables(made).get("Qiu et al. 2023")
    assert (table is None) == (attribute == "genre")
    if table:
        assert figures(table, "bert", "matched") == ["37.00", "67.9"]
        assert "cannot be compared" in table.caption


def test_another_task_has_no_such_section(stored):
    assert literature_section(summarise(Results(stored.store, stored.protocol), Options())) is None
