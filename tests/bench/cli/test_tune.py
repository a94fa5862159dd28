import json
from dataclasses import replace

import numpy as np
import pytest
from rich.console import Console

from bench.planning.entries import Entry
from bench.planning.stages import Experiment
from bench.request import Request
from bench.tuning.candidates import draw_candidates, draw_recipes, draw_settings
from bench.tuning.rules import make_rule
from bench.tuning.store import Tuning, save_tuning, with_tuned_settings
from methods.pretrained.checkpoints import find_checkpoint
from methods.registry import find_method
from tasks.data import load_data
from tasks.loading import load_task
from tasks.recipe import Recipe
from tasks.spec import Home, Source, SplitSpec
from tests.support import json_lines, read_csv, run_records, town_records, with_defaults

TUNING_SET = """
tuning.symmetric-dev = { sources = [{ files = ["tuning.jsonl"] }], contaminates = ["dev"] }
"""


@pytest.fixture
def tune_all(cli, task_file, out):
    (task_file.parent / "train.jsonl").write_text(json_lines(town_records(100) + town_records(40, start=180)))
    (task_file.parent / "tuning.jsonl").write_text(json_lines(town_records(30, start=300)))
    task_file.write_text(task_file.read_text() + TUNING_SET)
    return lambda *more: cli("tune", *with_defaults(more, task=task_file, out=out, executor="inline"))


@pytest.fixture
def tune(tune_all):
    """With the task's own rate and epochs, which are then not searched."""
    return lambda *more: tune_all("--lr", 1e-3, "--epochs", 1, *more)


def tunings(out):
    return {path.stem.rpartition("-")[0]: json.loads(path.read_text()) for path in out.glob("runs/tuning/towns/*")}


def trained(out, name):
    return sum(record["name"] == name for record in run_records(out).values())


def test_each_method_gets_the_budget_and_a_decision_setting_costs_no_training(tune, out):
    assert tune("--methods", "poe,clever,bert", "--budget", 3).status == 0
    assert {name: len(tuning["candidates"]) for name, tuning in tunings(out).items()} == {"poe": 3, "clever": 3}
    assert [trained(out, name) for name in ("poe", "bert", "claim-only")] == [3, 1, 1]
    for tuning in tunings(out).values():
        assert tuning["settings"] == max(tuning["candidates"], key=lambda candidate: candidate["score"])["settings"]
    assert "Nothing to train" in tune("--methods", "clever", "--budget", 16).out
    assert "Running 1 training " in tune("--methods", "poe", "--budget", 4).out


@pytest.mark.parametrize("rule", ["balanced", "accuracy", "symmetric-dev"])
def test_changing_the_test_labels_changes_no_choice(tune, out, task_file, tmp_path, rule):
    arguments = "--methods", "dfl,clever", "--budget", 2, "--rule", rule
    tune(*arguments)
    flipped = {"SUPPORTS": "REFUTES", "REFUTES": "SUPPORTS"}
    records = [record | {"label": flipped[record["label"]]} for record in town_records(40, start=100)]
    (task_file.parent / "dev.jsonl").write_text(json_lines(records))
    tune(*arguments, "--out", tmp_path / "flipped")
    assert len(tunings(out)) == 2
    assert tunings(tmp_path / "flipped") == tunings(out)


def test_run_uses_the_choice_and_the_caption_names_the_rule(tune, run, out):
    assert "Run tune first" in run("--methods", "clever", "--tuned").err
    tune("--methods", "clever", "--budget", 16)
    path = next(out.glob("runs/tuning/towns/*"))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"settings": {"alpha": 0.3}}))
    result = run("--methods", "clever,poe", "--tuned")
    assert "so left as they are: bert, poe" in result.out
    assert "clever[alpha=0.3]" in {row["method"] for row in read_csv(out / "towns/summary.csv")}
    assert "under the rule balanced" in (out / "towns/table.md").read_text()
    assert "differs from what tune chose" in run("--methods", "clever", "--tuned", "--set", "clever.alpha=1").err
    assert "Run tune first" in run("--methods", "clever", "--tuned", "--lr", 0.01).err


def test_a_tuning_set_marks_what_it_contaminates_and_run_reuses_its_trainings(tune, run, out):
    tune("--methods", "rubi,clever", "--budget", 2, "--rule", "symmetric-dev")
    assert "Nothing to train" in run("--methods", "rubi,clever", "--tuned").out
    records = [json.loads(path.read_text()) for path in out.glob("runs/scores/towns/*/*/method.json")]
    assert sorted(record["contaminated"] for record in records) == [[], [], *[["dev", "hard"]] * 2]


def test_a_late_test_set_is_marked_if_it_shares_rows_with_a_built_in_tuning_set(task_file, out, tmp_path):
    (tmp_path / "tuning.jsonl").write_text(json_lines(town_records(30, start=300)))
    (late := tmp_path / "late.jsonl").write_text(json_lines(town_records(30, start=320)))
    built_in = {"held": SplitSpec((Source(files=("tuning.jsonl",)),), home=Home(None))}

    def experiment(*also_test):
        task = replace(load_task(str(task_file), also_test=also_test), tuning=built_in)
        return Experiment(load_data(task), task.recipe, find_checkpoint(task.recipe.model))

    entry = Entry(find_method("clever"), required=True)
    save_tuning(out, experiment(), entry, Tuning({}, "held", "Tuned.", [], 1, 1, []), only_search=True)
    (tuned,) = with_tuned_settings([entry], experiment(str(late)), out, Console(), Request(data_dir=tmp_path))
    assert tuned.contaminated == ["late"]


def test_a_tuned_value_keeps_its_marks_when_typed_and_can_be_exported(tune, run, cli, task_file, out):
    tune("--methods", "clever", "--budget", 2, "--rule", "Symmetric-Dev")
    path = next(out.glob("runs/tuning/towns/*"))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"settings": {"alpha": 0.3}}))
    run("--methods", "clever", "--tuned", "--keep-weights")
    table = (out / "towns/table.md").read_text()
    run("--methods", "clever", "--set", "clever.alpha=0.3")
    assert (out / "towns/table.md").read_text() == table
    export = "export", "clever", "--task", task_file, "--out", out
    assert "Wrote clever[alpha=0.3], seed 1" in cli(*export, "--tuned").out
    assert "the table also has clever[alpha=0.3]" in cli(*export).out


def test_the_default_rule_holds_out_whole_claims_and_weighs_the_probes_errors_like_its_hits(tune, task_file):
    task = load_task(str(task_file))
    data = load_data(task)
    rule = make_rule("balanced", Experiment(data, task.recipe, find_checkpoint(task.recipe.model)), None, [])
    kept, held_out = rule.experiment.data.train.rows, rule.rows.rows
    assert sorted(row.id for row in [*kept, *held_out]) == sorted(row.id for row in data.train.rows)
    assert not {row.claim for row in kept} & {row.claim for row in held_out}
    hits, errors = rule.groups
    assert hits.sum() > errors.sum() > 0
    like_the_probe = np.eye(2)[np.array([row.label for row in held_out]) ^ errors]
    assert rule.score(like_the_probe) == 0.5


def test_candidates_start_with_the_default_differ_and_leave_a_fixed_setting_alone():
    poe = find_method("poe")
    every = draw_settings(poe, 100, (), None)
    assert (every[0], len(set(every))) == (poe, 12)
    assert draw_settings(poe, 5, (), None) == every[:5]
    assert {candidate.beta for candidate in draw_settings(poe, 100, ["beta"], None)} == {1}
    assert all(type(candidate.alpha) is float for candidate in every)  # as from --set, so that stages are shared


def test_every_method_tries_the_same_rates_and_epochs_around_the_recipes():
    recipes = draw_recipes(Recipe(head_lr=1e-3), ())
    assert (recipes[0], len(recipes)) == ({}, 12)
    assert {"epochs": 4, "lr": 5e-5, "head_lr": 2.5e-3} in recipes
    assert draw_recipes(Recipe(epochs=1), ["lr"]) in (
        [{}, {"epochs": 2}, {"epochs": 3}],
        [{}, {"epochs": 3}, {"epochs": 2}],
    )
    assert not any("head_lr" in recipe for recipe in draw_recipes(Recipe(head_lr=1e-3), ["head_lr"]))
    bert, poe, claim = (Entry(find_method(name), True) for name in ("bert", "poe", "claim-only"))
    for choice in (bert, poe):
        assert [one.recipe for one in draw_candidates(choice, recipes, 8, None)] == recipes[:8]
    every = draw_candidates(poe, recipes, 1000, None)
    assert len({(one.method, str(one.recipe)) for one in every}) == len(every) == 12 * 12
    assert draw_candidates(poe, recipes, 8, None) == every[:8]
    assert draw_candidates(claim, recipes, 8, None) == []


def test_the_baseline_is_tuned_too_and_trains_with_its_choice(tune_all, run, out):
    assert tune_all("--methods", "clever,clever-oracle", "--budget", 2).status == 0
    chosen = tunings(out)
    tried = [[candidate["recipe"] for candidate in chosen[name]["candidates"]] for name in ("bert", "clever")]
    assert tried[0] == tried[1]
    assert trained(out, "bert") == 2  # which clever shares
    path = next(out.glob("runs/tuning/towns/bert-*"))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"recipe": {"epochs": 2}}))
    assert "--epochs differs from what tune chose for bert" in run("--methods", "bert", "--tuned", "--epochs", 1).err
    assert "bert at epochs=2" in run("--methods", "bert", "--tuned").out
    (record,) = (json.loads(path.read_text()) for path in out.glob("runs/scores/towns/*/bert*/method.json"))
    assert (record["name"], record["recipe"]) == ("bert", {"epochs": 2})


def test_the_worst_group_rule_scores_the_worst_held_out_group(tune, task_file):
    task_file.write_text(task_file.read_text() + 'attribute = ["only"]\n')
    task, notes = load_task(str(task_file)), []
    rule = make_rule(
        "worst-group", Experiment(load_data(task), task.recipe, find_checkpoint(task.recipe.model)), None, notes
    )
    labels = np.array([row.label for row in rule.rows.rows])
    for group in rule.groups:
        assert (
            len({(row.label, row.attribute) for row, member in zip(rule.rows.rows, group, strict=True) if member}) == 1
        )
        assert rule.score(np.eye(2)[labels ^ group]) == 0
    assert (rule.score(np.eye(2)[labels]), rule.group_labels, "partly noise" in notes[0]) == (1, True, True)


def test_a_choice_for_one_attribute_is_not_used_with_another(tune, run, task_file):
    plain = task_file.read_text()
    task_file.write_text(plain + 'attribute = ["only"]\n')
    tune("--methods", "group-dro", "--budget", 2)
    assert "left as they are: bert." in run("--methods", "group-dro", "--tuned", "--dry-run").out
    task_file.write_text(plain + 'attribute = ["avon"]\n')
    assert "Run tune first" in run("--methods", "group-dro", "--tuned", "--dry-run").err


def test_nothing_is_chosen_from_a_search_that_time_cut_short(tune, out):
    assert "poe: nothing is chosen" in tune("--methods", "poe", "--time-limit", 1e-9).out
    assert not tunings(out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--methods", "bert"], "None of these methods has a setting"),
        (["--rule", "test"], "Choose from: balanced, accuracy, worst-group, symmetric-dev"),
        (["--rule", "worst-group"], "needs groups, and towns has none"),
        (["--budget", 0], "--budget"),
    ],
)
def test_a_wrong_search_is_refused(tune, out, arguments, message):
    result = tune(*arguments)
    assert (result.status, message in result.err, out.exists()) == (2, True, False)


def test_each_value_of_a_repeated_set_is_tuned_alone_and_gets_its_row(tune, run, out):
    flags = "--methods", "clever", "--set", "clever.subtract=logits", "--set", "clever.subtract=probabilities"
    assert tune(*flags, "--budget", 3).status == 0
    stored = [json.loads(path.read_text()) for path in out.glob("runs/tuning/towns/*")]
    tried = sorted([candidate["settings"]["subtract"] for candidate in tuning["candidates"]] for tuning in stored)
    assert tried == [["logits"] * 3, ["probabilities"] * 3]
    assert run(*flags, "--tuned").status == 0
    rows = [json.loads(path.read_text()) for path in out.glob("runs/scores/towns/*/clever*/method.json")]
    assert len(rows) == 2
    assert all(row["selection"] and row["settings"] in [tuning["settings"] for tuning in stored] for row in rows)
    assert "recipe and --set" in run("--methods", "clever", "--tuned").err
