import shutil
import time

import numpy as np
import pytest

from bench.execution.worker import Worker
from bench.store.formats import FORMAT
from methods import Method, register
from methods.baselines import Baseline
from methods.bias.claim import ClaimFold
from methods.crossaug import RuleRows
from methods.registry import ALL
from tests.support import ROOT, read_csv, run_python, run_records, seeds_in_table

WITHOUT_PREPARATION_LIBRARIES = """
import sys
sys.modules.update(dict.fromkeys(["ray", "datasets", "nlpaug", "nltk", "pooch"]))
from bench.cli import main
main()
"""


def all_logits(out):
    return {(path.parts[-3:], head): values for path in out.rglob("logits/*") for head, values in np.load(path).items()}


def test_all_trains_every_method_once_and_the_same_command_again_trains_nothing(run, out, monkeypatch):
    result = run("--methods", "all", "--seeds", 2)
    expected = ["majority", "claim-only", *(name.replace("crossaug", "crossaug-rules") for name in ALL)]
    assert result.status == 0
    assert seeds_in_table(out) == dict.fromkeys(expected, 2) | {"majority": 1}
    assert list(seeds_in_table(out)) == expected
    assert len(run_records(out)) == 28
    assert "left]" in result.out

    tables = {path: path.read_text() for path in (out / "towns").glob("*.*")}
    monkeypatch.setattr(Worker, "run", None)
    assert "Nothing to train" in run("--methods", "all", "--seeds", 2).out
    assert {path: path.read_text() for path in (out / "towns").glob("*.*")} == tables


def test_results_hold_provenance_but_no_text_of_the_data_and_no_local_path(run, out, tmp_path):
    run("--methods", "eda,cicr-sum")
    record = next(record for record in run_records(out).values() if record["name"] == "eda")
    assert (record["format"], record["rows"], record["steps"], record["packed"]) == (FORMAT, 140, 9, True)
    assert len(record["loss_curve"]["loss"]) == 9
    assert record["software"]["torch"]
    stored = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file() and path.name != "report.html")
    assert not any(text.encode() in stored for text in ("lives in", str(tmp_path.parent), str(ROOT)))


def test_the_same_seed_gives_the_same_logits_whatever_ran_before(run, out, tmp_path):
    run("--methods", "poe")
    run("--methods", "rubi,poe", "--seeds", 2, "--out", tmp_path / "again")
    first, again = all_logits(out), all_logits(tmp_path / "again")
    assert first
    assert all(np.array_equal(values, again[key]) for key, values in first.items())
    assert len({values.tobytes() for values in again.values()}) == len(again)


def test_a_dry_run_lists_and_writes_nothing(run, out):
    listed = run("--methods", "clever", "--dry-run").out
    assert "Would run: 2 trainings\n  bert: seeds 1\n  claim-only: seeds 1\nAlready stored: nothing" in listed
    assert not out.exists()
    run("--methods", "bert")
    listed = run("--methods", "rew", "--seeds", 2, "--dry-run").out
    assert (
        "  rew: seeds 1 2\n  rew-weights: once for all seeds\nAlready stored: 2 trainings\n  bert: seeds 1\n" in listed
    )


def test_a_changed_setting_is_a_row_of_its_own_and_a_decision_setting_trains_nothing(run, out):
    run("--methods", "clever")
    assert "Nothing to train" in run("--methods", "clever", "--set", "clever.alpha=0").out
    rows = {row["method"]: row for row in read_csv(out / "towns/summary.csv") if row["test_set"] == "dev"}
    assert list(rows)[-2:] == ["clever", "clever[alpha=0]"]
    assert rows["clever[alpha=0]"]["mean"] == rows["bert"]["mean"]


def test_another_protocol_is_kept_apart_and_can_be_selected(run, cli, out):
    run("--methods", "poe")
    run("--methods", "dfl", "--lr", 0.002)
    assert list(seeds_in_table(out))[-2:] == ["bert", "dfl"]
    listed = cli("report", "--out", out, "--protocol", "list").out.splitlines()
    assert "learning rate 0.001" in listed[2]
    assert cli("report", "--out", out, "--protocol", listed[2].split()[0]).status == 0
    assert list(seeds_in_table(out))[-2:] == ["bert", "poe"]


def test_two_versions_of_a_method_are_not_pooled(run, out, monkeypatch):
    run("--methods", "bert", "--seeds", 3)
    monkeypatch.setattr(Baseline, "version", 2)
    run("--methods", "bert")
    assert seeds_in_table(out) == {"majority": 1, "claim-only": 3, "bert": 1}


def test_a_failed_stage_blocks_only_what_needs_it(run, out, monkeypatch):
    prepare = ClaimFold.prepare

    def breaks(self, rows, needed, seed):
        if (self.fold, seed) == (1, 2):
            raise ValueError("no such fold")
        return prepare(self, rows, needed, seed)

    with monkeypatch.context() as patch:
        patch.setattr(ClaimFold, "prepare", breaks)
        result = run("--methods", "poe-temps,poe", "--seeds", 3)
    assert result.status == 1
    assert "claim-fold[fold=1] seed 2 failed. ValueError: no such fold. It blocks poe-temps seed 2." in result.err
    assert seeds_in_table(out) == {"majority": 1, "claim-only": 3, "bert": 3, "poe": 3, "poe-temps": 2}
    assert "in breaks" in next(out.glob("runs/failures/*")).read_text()

    assert "Running 2 trainings" in run("--methods", "poe-temps,poe", "--seeds", 3).out
    assert not list(out.glob("runs/failures/*"))


def test_a_wrong_decision_fails_that_method_alone(run, out, registry):
    @register("undecided")
    class Undecided(Method):
        def decide(self, own, needed):
            return own.logits["pair"][:, 0]

    result = run("--methods", "undecided")
    assert result.status == 1
    assert "undecided seed 1 failed in decide()" in result.err
    assert "bert" in seeds_in_table(out)


def test_a_stage_trains_again_for_a_set_that_it_lacks_and_loses_nothing(run, out, task_file):
    run("--methods", "bert")
    before, dev = all_logits(out), task_file.parent / "dev.jsonl"
    dev.write_text(dev.read_text().replace("Ada", "Bo"))
    assert "bert seed 1 trains again" in run("--methods", "bert").out
    assert len(run_records(out)) == 4
    assert before.keys() < all_logits(out).keys()


def test_corrected_test_labels_are_scored_anew_without_training(run, out, task_file):
    run("--methods", "bert")
    before, dev = read_csv(out / "towns/scores.csv"), task_file.parent / "dev.jsonl"
    dev.write_text(dev.read_text().replace("REFUTES", "SUPPORTS", 1))
    assert "Nothing to train" in run("--methods", "bert").out
    assert read_csv(out / "towns/scores.csv") != before


def test_a_time_limit_stops_between_stages_and_the_same_command_resumes(run, cli, out, monkeypatch):
    clock, work, stages = time.monotonic, Worker.run, []
    monkeypatch.setattr(Worker, "run", lambda *arguments: stages.append(1) or work(*arguments))
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 3600 * len(stages))
    result = run("--methods", "poe", "--seeds", 2, "--time-limit", 170)
    assert result.status == 0
    assert "Stages not started: 3" in result.out
    assert seeds_in_table(out) == {"majority": 1, "claim-only": 1, "bert": 1, "poe": 1}
    assert "ended: 3 done, 0 running, 0 failed, 3 waiting" in cli("status", "--out", out).out
    assert "Running 3 trainings" in run("--methods", "poe", "--seeds", 2).out


def test_a_run_that_finishes_nothing_leaves_the_last_table(run, cli, out):
    run("--methods", "bert")
    table = (out / "towns/table.md").read_text()
    assert run("--methods", "poe", "--lr", 0.5, "--time-limit", 1e-9).status == 0
    assert (out / "towns/table.md").read_text() == table
    cli("report", "--out", out)
    assert (out / "towns/table.md").read_text() == table


def test_an_interrupt_keeps_finished_stages_and_says_how_to_resume(run, cli, out, registry):
    @register("interrupted")
    class Interrupted(Method):
        def loss(self, heads, batch):
            raise KeyboardInterrupt

    result = run("--methods", "interrupted")
    assert (result.status, "the same command runs the rest" in result.out) == (130, True)
    cli("report", "--out", out)
    assert list(seeds_in_table(out)) == ["majority", "claim-only", "bert"]


def test_two_machines_work_merges_by_copying(run, cli, out, tmp_path):
    run("--methods", "poe")
    run("--methods", "dfl", "--out", tmp_path / "other")
    shutil.copytree(tmp_path / "other", out, dirs_exist_ok=True)
    cli("report", "--out", out)
    assert list(seeds_in_table(out))[-2:] == ["poe", "dfl"]
    assert "Nothing to train" in run("--methods", "poe,dfl").out


def test_repeated_methods_flags_add_up(run):
    assert "Would run: 4 trainings" in run("--methods", "poe", "--methods", "DFL", "--dry-run").out


def test_after_prepare_only_a_copied_cache_trains_without_ray_or_the_text_libraries(run, task_file, out, cache):
    arguments = "run", "--task", task_file, "--out", out, "--executor", "inline", "--seeds", 1, "--methods"
    unprepared = run_python("-c", WITHOUT_PREPARATION_LIBRARIES, *arguments, "eda")
    assert (unprepared.returncode, "It needs nlpaug and nltk" in unprepared.stderr) == (2, True)

    assert run("--methods", "all", "--prepare-only").status == 0
    assert not out.exists()
    moved = {"DEBIAS_BENCH_CACHE": str(cache.rename(cache.with_name("moved")))}
    result = run_python("-c", WITHOUT_PREPARATION_LIBRARIES, *arguments, "all", env=moved)
    assert "Running 14 trainings in this process" in result.stdout, result.stderr
    assert len(seeds_in_table(out)) == 14


def test_generated_rows_serve_every_seed_and_recipe(run, monkeypatch):
    run("--methods", "crossaug-rules")
    monkeypatch.setattr(RuleRows, "generate", None)
    assert run("--methods", "crossaug-rules", "--seeds", 2, "--lr", 0.01).status == 0


def test_a_generator_out_of_reach_is_skipped_under_all_and_refused_by_name(task_file, out, server, tmp_path):
    task_file.write_text(task_file.read_text().replace("stand_ins", "# stand_ins"))
    empty_hub = {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path / "hub")}
    command = (
        "-m",
        "bench",
        "run",
        "--task",
        task_file,
        "--out",
        out,
        "--prepare-only",
        "--executor",
        "inline",
        "--methods",
    )
    skipped, named = run_python(*command, "all", env=empty_hub), run_python(*command, "all,crossaug", env=empty_hub)
    assert skipped.returncode == 0
    assert "Note: crossaug is skipped" in skipped.stdout
    assert "--set crossaug.generator=FOLDER" in skipped.stdout
    assert "Running 6 generations" in skipped.stdout  # EDA's five and ReW's
    assert named.returncode == 2
    assert named.stderr.startswith("Error: crossaug cannot run")


def test_a_hub_encoder_is_fetched_whole_into_an_empty_cache_and_only_once(task_file, out, server, encoder_folder):
    for path in encoder_folder.iterdir():
        for revision in ("main", "a" * 40):
            server.files[f"/someone/tiny/resolve/{revision}/{path.name}"] = path.read_bytes()
    server.files[f"/api/models/someone/tiny/tree/{'a' * 40}?recursive=true&expand=false"] = b"[]"
    hub = {"HF_ENDPOINT": server.url, "HF_HOME": str(out.with_name("hub"))}
    command = "-m", "bench", "run", "--task", task_file, "--out", out, "--model", "someone/tiny", "--prepare-only"
    first = run_python(*command, "--methods", "bert", env=hub)
    assert first.returncode == 0, first.stderr
    assert {"tokenizer.json", "model.safetensors"} <= {path.rpartition("/")[2] for path in server.asked}
    server.asked.clear()
    assert run_python(*command, "--methods", "bert", env=hub).returncode == 0
    assert not server.asked


def test_the_demo_is_labelled_synthetic_and_ends_with_the_real_command(cli, out, encoder_folder):
    arguments = "--methods", "bert", "--seeds", 1, "--max-train", 64, "--model", encoder_folder, "--out", out
    result = cli("run", "--executor", "inline", *arguments)
    assert "--task fever --methods all --preset laptop" in result.out.splitlines()[-1]
    assert "scores 85.0" in (out / "demo/table.md").read_text()
    assert all("synthetic" in (out / "demo" / name).read_text() for name in ("table.md", "table.tex"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--methods", "peo"], "Unknown method 'peo'. Did you mean 'poe'?"),
        (["--methods", ","], "--methods is empty"),
        (["--task", "fevr"], "Unknown task 'fevr'. Did you mean 'fever'?"),
        (["--task", "absent.toml"], "Cannot read the task file absent.toml"),
        (["--model", "./no/such/folder"], "The model './no/such/folder' is neither"),
        (["--set", "poe.alfa=1"], "Unknown setting 'poe.alfa'"),
        (["--set", "alpha=1"], "--set takes METHOD.SETTING=VALUE"),
        (["--methods", "dfl", "--set", "poe.alpha=2"], "this run does not include poe"),
        (["--set", "rew.from_file=true"], "rew cannot run"),
        (["--data-dir", "absent"], "--data-dir absent is not a folder"),
        (["--out", ROOT / "README.md" / "x"], "README.md is a file"),
        (["--seeds", 0], "--seeds"),
        (["--seeds", "five"], "--seeds"),
        (["--epochs", -1], "epochs must be from 1"),
        (["--lr", "nan"], "lr must be above 0"),
        (["--head-lr", 0], "head_lr must be above 0"),
        (["--batch-size", 0], "batch_size must be from 1"),
        (["--max-train", 0], "--max-train"),
        (["--time-limit", 0], "--time-limit must be above 0"),
        (["--executor", "slurm"], "--executor"),
        (["--sedes", 2], "--sedes"),
    ],
)
def test_a_wrong_request_gets_one_line_before_any_training(run, out, arguments, message):
    result = run(*arguments)
    assert result.status == 2
    assert message in result.err
    assert len(result.err.splitlines()) == 1
    assert not out.exists()


@pytest.mark.parametrize(
    ("lost", "message"), [("model.safetensors", "cannot be loaded"), ("tokenizer*", "has no tokeniser files")]
)
def test_an_incomplete_model_folder_gets_one_line(run, out, encoder_folder, tmp_path, lost, message):
    broken = shutil.copytree(encoder_folder, tmp_path / "broken", ignore=shutil.ignore_patterns(lost))
    result = run("--model", broken)
    assert (result.status, len(result.err.splitlines())) == (2, 1)
    assert message in result.err
    assert not out.exists()
