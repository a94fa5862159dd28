"""Each folder in tests/fixtures was written by a release. They are never regenerated, and must always open."""

import shutil

import pytest

from bench.store.formats import FORMAT
from tests.bench.report.made_up import figures_of
from tests.support import ROOT

METHODS = "poe-temps,clever,cicr-sum"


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


def test_its_sweep_is_resumed_without_training_and_can_be_added_to(cli, released):
    before, shared = figures(released), ROOT / "tests/fixtures/format-1"
    where = "--task", shared / "data/towns.toml", "--model", shared / "tiny-bert", "--out", released / "results"
    command = "run", *where, "--executor", "inline", "--seeds", 2, "--methods"
    assert "Nothing to train" in cli(*command, METHODS).out
    assert figures(released, before) == before
    assert "Running 2 trainings" in cli(*command, "poe-staged").out
    assert all(row in figures(released, before)[0] for row in before[0])
