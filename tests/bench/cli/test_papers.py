"""The rows, test sets and suites that the two papers' tables need."""

import numpy as np
import pytest

from bench.planning import experiments
from bench.planning.suites import SUITES, Part
from bench.store.scores import ScoreStore
from methods.cicr import Dictionary
from methods.registry import EXTRA, find_method
from tasks.loading import load_task
from tests.support import read_csv, run_records, with_defaults

HARD_ENCODER = 'test.hard-encoder.missed_by_encoder = "dev"\n'


def means(out, task="towns"):
    return {(row["method"], row["test_set"]): float(row["mean"]) for row in read_csv(out / task / "summary.csv")}


def stored(out, name):
    store = ScoreStore(out)
    protocol = store.protocols()[0]
    return store, protocol, next(method for method in store.methods(protocol) if method.name == name)


def test_extras_first_six_methods_share_their_folds_and_reuse_the_baseline(run, out):
    run("--methods", "bert", "--keep-weights")
    result = run("--methods", ",".join(EXTRA[:6]))
    assert (result.status, "trains again" in result.out) == (0, False)
    assert "Running 8 trainings, and 1 scoring" in result.out
    assert {method for method, _ in means(out)} == {"majority", "claim-only", "prior-shift", "bert", *EXTRA[:6]}
    assert "Our reading" in (out / "towns/table.md").read_text()


@pytest.mark.parametrize("fusion", ["fc", "sum"])
def test_cicrs_no_cr_and_fused_rows_are_heads_of_its_own_run(run, out, fusion):
    run("--methods", f"cicr-{fusion}")
    assert "Nothing to train" in run("--methods", f"cicr-{fusion}-no-cr,cicr-{fusion}-fused").out
    store, protocol, whole = stored(out, f"cicr-{fusion}")
    dev = store.gold_set(protocol.test_sets["dev"]["digest"])
    heads = store.trainings(protocol, whole, 1)["own"].logits(dev)
    for ablation, head in (("no-cr", "pair"), ("fused", "fused")):
        scores = store.scores_by_seed(protocol, stored(out, f"cicr-{fusion}-{ablation}")[2])[1]
        assert np.array_equal(dev.pick(scores), heads[head])


@pytest.mark.parametrize("name", ["cicr-fc", "cicr-sum"])
def test_no_ci_differs_from_cicr_only_by_the_dictionary(name):
    whole, ablated = (find_method(one).network() for one in (name, f"{name}-no-ci"))
    layers = [[type(layer) for layer in heads["claim"].build(8, 2)] for heads in (whole, ablated)]
    assert [layer for layer in layers[0] if layer is not Dictionary] == layers[1] != layers[0]
    assert type(whole["fused"].build(8, 2)) is type(ablated["fused"].build(8, 2))


def test_the_oracle_is_the_best_single_alpha_of_each_test_set_over_all_seeds(run, out, task_file):
    task_file.write_text(task_file.read_text() + HARD_ENCODER)
    run("--methods", "clever-oracle", "--seeds", 2, "--epochs", 6)
    store, protocol, oracle = stored(out, "clever-oracle")
    assert len(run_records(out)) == 5
    assert oracle.oracle
    pair, claim = (store.scores_by_seed(protocol, stored(out, name)[2]) for name in ("bert", "claim-only"))
    assert list(oracle.chosen) == ["dev", "hard", "hard-encoder"]
    assert len(set(oracle.chosen.values())) > 1
    for name, described in protocol.test_sets.items():
        gold = store.gold_set(described["digest"])
        margins = [[np.tanh(np.diff(gold.pick(side[seed]))[:, 0] / 2) for seed in (1, 2)] for side in (pair, claim)]
        curve = [
            np.mean((np.array(margins[0]) > step / 10 * np.array(margins[1])) == gold.gold) for step in range(1, 16)
        ]
        assert means(out)["clever-oracle", name] == pytest.approx(100 * max(curve), abs=1e-3)
        assert oracle.chosen[name] == f"alpha={(np.argmax(curve) + 1) / 10:g}"

    before = means(out)
    run("--methods", "clever-oracle", "--seeds", 1, "--epochs", 6)
    again = stored(out, "clever-oracle")[2]
    assert (means(out), again.chosen, list(store.seed_files(protocol, again))) == (before, oracle.chosen, [1, 2])


def test_hard_encoder_is_the_errors_of_a_seed_that_no_method_uses_and_trains_nothing_else_again(run, out, task_file):
    run("--methods", "clever")
    before = means(out)
    task_file.write_text(task_file.read_text() + HARD_ENCODER)
    assert "Running 1 training " in run("--methods", "bert").out
    assert before.items() < means(out).items()
    assert ("clever", "hard-encoder") in means(out)
    store, protocol, _ = stored(out, "bert")
    dev, hard = (store.gold_set(protocol.test_sets[name]["digest"]) for name in ("dev", "hard-encoder"))
    logits = np.load(next(out.glob(f"runs/stages/hard-set-filter-seed0-*/logits/{dev.text_digest}.npz")))["claim"]
    assert hard.positions.tolist() == np.flatnonzero(logits.argmax(axis=1) != dev.gold).tolist()


def test_several_tasks_are_all_checked_before_any_trains(run, out, task_file):
    other = task_file.with_name("villages.toml")
    other.write_text(task_file.read_text().replace("dev.jsonl", "absent.jsonl"))
    assert (run("--task", f"{task_file},{other}", "--methods", "bert").status, out.exists()) == (2, False)
    other.write_text(task_file.read_text())
    result = run("--task", f"{task_file}, {other}", "--methods", "poe", "--set", "poe.alpha=2")
    assert means(out, "villages") == means(out)
    assert "Nothing to train" in result.out  # the same rows under another name


def test_a_method_that_does_not_apply_is_skipped_with_the_tasks_reason_or_refused_by_name(run, task_file):
    task_file.write_text(task_file.read_text() + 'skip_methods = { rew = "Its claims are too short." }')
    assert "Note: rew is skipped. Its claims are too short." in run("--methods", "all", "--dry-run").out
    assert run("--methods", "rew").err == "Error: rew cannot run. Its claims are too short.\n"


@pytest.fixture
def run_suite(cli, out, task_file, monkeypatch):
    """A suite's own parts, with the towns' rows in place of each task's, and none for multifc."""

    def towns_as(name, *more):
        path = task_file.with_name(f"{name}.toml")
        text = task_file.read_text() + HARD_ENCODER
        path.write_text(text.replace("train.jsonl", "absent.jsonl") if name == "multifc" else text)
        return load_task(str(path))

    monkeypatch.setattr(experiments, "load_task", towns_as)
    return lambda *more: cli("run", *with_defaults(("--suite", *more), out=out, executor="inline", seeds=1))


@pytest.mark.parametrize("suite", SUITES)
def test_a_suite_runs_every_part_that_has_data_and_writes_the_papers_tables(run_suite, out, suite):
    result = run_suite(suite)
    assert result.status == 0, result.err
    assert ("Note: multifc is skipped." in result.out) == (suite == "clever")
    store, found = ScoreStore(out), set()
    for protocol in store.protocols():
        names = {method.name.removesuffix("-rules") for method in store.methods(protocol)} - {"claim-only"}
        found.add(Part(protocol.task, frozenset(names), protocol.terms["architecture"]))
    assert found == {Part(p.task, frozenset(p.methods), p.architecture) for p in SUITES[suite] if p.task != "multifc"}
    assert list((out / suite).glob("*.tex"))


def test_a_suites_table_shows_a_method_whose_settings_were_changed(run_suite, out):
    run_suite("clever", "--task", "fever", "--architecture", "kernelgat", "--set", "clever.alpha=0.5")
    table = (out / "clever/fever-kernelgat.md").read_text()
    assert "CLEVER[alpha=0.5]" in table
    assert "Not run: clever" not in table


def test_a_suite_can_be_narrowed_and_added_to(run_suite):
    listed = run_suite("clever", "--task", "fever", "--architecture", "cls", "--methods", "dfl", "--dry-run").out
    assert (listed.count("Would run"), "dfl: seeds 1" in listed, "poe-temps: seeds 1" in listed) == (1, True, True)
    assert run_suite("clever", "--task", "multifc").status == 2
    assert "Choose from: snli, fever3" in run_suite("cicr", "--task", "fever").err
    assert "Did you mean 'clever'" in run_suite("clevr").err
