"""Each folder in tests/fixtures was written by a release. They are never regenerated, and must always open."""

import json
import re
import shutil
from zipfile import ZipFile

import pytest

from bench import load_predictor
from bench.store.formats import FORMAT
from bench.store.scores import ScoreStore
from tests.bench.report.made_up import figures_of
from tests.support import ROOT, read_csv

OWN = ROOT / "tests/fixtures/format-3-plugins"


@pytest.fixture(params=range(1, FORMAT + 1))
def released(request, tmp_path):
    return shutil.copytree(ROOT / f"tests/fixtures/format-{request.param}", tmp_path / "released")


def figures(released, like=None):
    return figures_of(released / "results/towns", like)


def test_its_tables_are_rebuilt_with_the_same_figures(cli, released):
    before = figures(released)
    shutil.rmtree(released / "results/towns")
    assert cli("report", "--out", released / "results").status == 0
    assert figures(released, before) == before


@pytest.mark.trains
def test_its_sweep_is_resumed_without_training_and_can_be_added_to(cli, released):
    before, shared = figures(released), ROOT / "tests/fixtures/format-1"
    where = "--task", shared / "data/towns.toml", "--model", shared / "tiny-bert", "--out", released / "results"
    command = "run", *where, "--executor", "inline", "--seeds", 2, "--methods"
    assert "Nothing to train" in cli(*command, "clever,cicr-sum").out
    # Its folds, of poe-temps and of the overlap model, parted rows with the same evidence.
    assert "Left out until run again" in (released / "results/towns/table.md").read_text()
    after = figures(released, before)[0]
    assert after == [row for row in before[0] if not re.search("poe-temps|overlap", row["method"])]
    assert "Running 6 trainings" in cli(*command, "poe-temps").out
    assert all(row in figures(released, before)[0] for row in after)


@pytest.mark.parametrize(("labels", "is_shown"), [(["SUPPORTS", "REFUTES"], True), (["No", "Yes"], False)])
def test_crossaug_is_not_shown_where_a_release_guessed_what_yes_means(tmp_path, labels, is_shown):
    store = ScoreStore(shutil.copytree(ROOT / "tests/fixtures/format-3/results", tmp_path / "results"))
    path = next(store.scores.glob("towns/*/clever-*/method.json"))
    record = json.loads(path.read_text()) | {"name": "crossaug"}
    path.write_text(json.dumps(record))
    folder = path.parent.rename(path.parent.with_name(f"crossaug-{record['fingerprint']}"))
    path = folder.with_name("protocol.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"labels": labels}))
    entries = store.entries(store.protocols()[0])
    assert ("crossaug" in [entry.name for entry in entries.shown]) == is_shown
    assert [entry.name for entry in entries.skipped] == ([] if is_shown else ["crossaug"])


@pytest.fixture
def own(tmp_path):
    """Results of a group method, two plug-ins and a user's bias model, with an export and a bundle."""
    return shutil.copytree(OWN, tmp_path / "own")


def own_figures(folder):
    """In the columns that the release wrote."""
    files = {name: read_csv(OWN / "results/groups" / name) for name in ("scores.csv", "summary.csv", "groups.csv")}
    return {
        name: [{column: row[column] for column in released[0]} for row in read_csv(folder / "groups" / name)]
        for name, released in files.items()
    }


def test_plug_ins_and_a_group_method_stay_in_the_table_without_their_code(cli, own):
    shutil.rmtree(own / "results/groups")
    assert cli("report", "--out", own / "results").status == 0
    assert own_figures(own / "results") == own_figures(OWN / "results")
    assert "group labels of training rows" in (own / "results/groups/table.md").read_text()


def test_plug_ins_and_a_group_method_are_not_trained_again(cli, own, registry):
    shutil.rmtree(own / "results/groups")
    where = "--task", OWN / "groups.toml", "--model", OWN.parent / "format-1/tiny-bert", "--out", own / "results"
    command = "run", *where, "--executor", "inline", "--seeds", 2, "--methods"
    assert "Nothing to train" in cli(*command, f"group-dro,{own}/code/hinge_poe.py").out
    refitted = cli(*command, own / "code/softened.py", "--bias", own / "code/length_bias.py")
    assert "Running 1 training" in refitted.out  # the bias model, whose features the release did not record
    assert own_figures(own / "results") == own_figures(OWN / "results")


def test_an_exported_plug_in_predicts_as_it_did(registry):
    model, released = OWN / "models/softened", read_csv(OWN / "predictions.csv")
    predictor = load_predictor(model, method_file=model / "method.py", bias_file=model / "bias/bias.py")
    for row, found in zip(released, predictor([(row["claim"], row["evidence"]) for row in released]), strict=True):
        assert found.label == row["prediction"]
        assert found.scores == pytest.approx({label: float(row[f"score_{label}"]) for label in found.scores}, abs=1e-5)


def test_a_bundle_is_rebuilt_with_the_same_figures(cli, tmp_path):
    assert cli("report", "--from", OWN / "supplement.zip", "--out", tmp_path / "rebuilt").status == 0
    assert own_figures(tmp_path / "rebuilt") == own_figures(OWN / "results")
    assert [file.read_text() for file in tmp_path.glob("rebuilt/inputs/*/shares.py")] == ["SHARE = 0.5\n"]


def test_recorded_commands_reach_a_new_bundle(cli, own):
    shutil.rmtree(own / "results/groups")
    assert cli("report", "--out", own / "results", "--bundle", own / "new.zip").status == 0
    with ZipFile(own / "new.zip") as archive:
        commands = [line for line in archive.read("new/README.md").decode().splitlines() if " bench run " in line]
    assert len(commands) == 2
    assert re.search(r"--model tiny-bert .*--seeds 2 --methods group-dro,\S*hinge_poe.py", commands[0])
    assert re.search(r"--methods \S*softened.py --bias \S*length_bias.py", commands[1])
