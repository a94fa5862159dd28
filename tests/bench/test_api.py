import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import bench
from bench.api import RunOptions
from bench.cli.options import HELP
from bench.request import KEYWORDS
from methods import FeatureBias, Method
from tests.support import ROOT, run_python, run_records, town_records


@pytest.fixture
def flags(task_file, out, registry):
    return {"task": task_file, "out": out, "executor": "inline", "seeds": 1}


def test_run_gives_the_frames_of_the_files_that_the_command_writes(flags, run, out):
    results = bench.run(methods=["clever"], set={"clever.alpha": [0.5, 1]}, **flags | {"seeds": 2})
    assert "Nothing to train" in run("--methods", "clever", "--set", "clever.alpha=0.5,1", "--seeds", 2).out
    for stored in (results, bench.load_results(out), bench.load_results(str(out), "towns")):
        for name in ("summary", "scores"):
            written = pd.read_csv(out / "towns" / f"{name}.csv")
            pd.testing.assert_frame_equal(getattr(stored, name), written, check_dtype=False, atol=0.01, rtol=1e-3)
    keys = ["method", "test_set", "seed"]
    accuracy = 100 * results.predictions.groupby(keys).correct.mean()
    assert accuracy.to_dict() == pytest.approx(
        results.scores.set_index(keys).accuracy.drop("majority", level=0).to_dict()
    )
    assert {"clever", "clever[alpha=0.5]"} < set(results.summary.method)
    assert "<table" in results._repr_html_()
    assert set(bench.load_results(out, metric="auroc").summary.metric) == {"auroc"}


def test_classes_are_methods_and_bias_models_and_a_failure_keeps_the_other_rows(flags):
    class Broken(Method):
        def loss(self, heads, batch):
            return super().loss(heads, batch) * float("nan")

    class Length(FeatureBias):
        def features(self, row):
            return [len(row.claim)]

    with pytest.raises(bench.RunFailed, match=r"broken seed 1.*NaN") as failure:
        bench.run(methods=["poe", Broken], bias=Length, **flags)
    assert {"bert", "length-only", "poe[bias=length]"} <= set(failure.value.results.summary.method)


def test_several_tables_are_told_apart_and_a_dry_run_has_none(flags, task_file):
    (other := task_file.with_name("villages.toml")).write_text(task_file.read_text())
    assert bench.run(methods="bert", dry_run=True, **flags).summary.empty
    summary = bench.run(methods="bert", **flags | {"task": [task_file, other]}).summary
    assert (list(summary.columns[:3]), set(summary.task)) == (["task", "protocol", "method"], {"towns", "villages"})


def test_the_keywords_are_those_of_the_command_and_need_no_parser():
    assert {"task", "methods", *RunOptions.__annotations__} == set(KEYWORDS) == set(HELP)
    result = run_python("-c", "import bench, sys; bench.run; import bench.running; print('bench.cli' in sys.modules)")
    assert result.stdout.strip() == "False"


def test_a_frame_or_a_datasets_object_gives_the_table_of_its_file(flags, tmp_path, encoder_folder, capsys):
    from datasets import Dataset, DatasetDict

    frame = pd.DataFrame(town_records(100))
    frame.to_csv(file := tmp_path / "data.csv", index=False)
    flags |= {"methods": "bert", "model": encoder_folder, "epochs": 1, "max_length": 32}
    of_file, numbered = bench.run(**flags | {"task": file}), Dataset.from_pandas(frame).class_encode_column("label")
    for rows in (frame, numbered):
        capsys.readouterr()
        pd.testing.assert_frame_equal(bench.run(**flags | {"task": rows}).scores, of_file.scores)
        assert "Nothing to train" in capsys.readouterr().out
    sets = DatasetDict(train=numbered.select(range(20)), validation=numbered.select(range(20, 35)))
    assert "validation" in set(bench.run(**flags | {"task": sets}).summary.test_set)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"seed": 2}, "Unknown keyword 'seed'"),
        ({"seeds": 0}, "--seeds"),
        ({"seeds": 1.5}, "--seeds must be a whole number"),
        ({"task": 5}, "a frame or a datasets object, not a int"),
        ({"lr": [1e-4, 1e-3]}, "lr takes one value"),
        ({"tuned": "no"}, "True or False"),
        ({"methods": "nope"}, "Unknown method 'nope'"),
        ({"methods": []}, "--methods is empty"),
        ({"methods": [Method()]}, "takes the class Method"),
        ({"methods": [dict]}, "no subclass of Method"),
    ],
)
def test_a_wrong_request_is_an_exception_and_writes_nothing(flags, out, wrong, message):
    with pytest.raises(bench.InputError, match=message):
        bench.run(**flags | wrong)
    assert not out.exists()


def test_missing_results_and_a_wrong_option_are_exceptions(flags, out):
    with pytest.raises(bench.InputError, match="no stored runs"):
        bench.load_results(out)
    with pytest.raises(bench.InputError, match="auroc"):
        bench.load_results(ROOT / "results/reference", "fever", metric="auc")


def test_the_example_notebook_runs_its_own_class_under_ray(task_file, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(ROOT / "examples/own_method.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    cells[0].source = f"TASK, SEEDS = {str(task_file)!r}, 1\n"
    cells[0].source += "import bench.report.figures\nbench.report.figures.draw = lambda verdict: {}"
    NotebookClient(notebook, timeout=600, startup_timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert [record["name"] for record in run_records(tmp_path / "results").values()].count("skip-easy") == 2
    for cell in cells[2:]:
        assert "skip" in cell.outputs[-1].data["text/html"].lower()
