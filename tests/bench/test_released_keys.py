"""Stored trainings are found by their keys. A key that changes by accident makes every user train again.

Change a line of fixtures/keys.json only together with the `version` of a method that now trains something else.
"""

import json
from dataclasses import replace

import pytest

from bench.planning.entries import choose_methods
from bench.planning.stages import Experiment, plan_trials
from methods.pretrained.checkpoints import find_checkpoint
from tasks.data import load_data
from tasks.loading import load_task
from tests.support import ROOT

FIXTURES = ROOT / "tests/fixtures"
KEYS = json.loads((FIXTURES / "keys.json").read_text())


def keys_of(case, *, built_in=True):
    """The keys of all stages behind seed 1. A case is a method, then its settings and the recipe's as NAME=VALUE."""
    name, *changes = case.split()
    typed = dict(change.split("=") for change in changes)
    task = load_task("../format-3-plugins/groups.toml")
    if built_in:  # a user's rows get other folds, where they are related
        task = replace(task, folder=None, train=replace(task.train, home=None))
    method = choose_methods([name], task)[-1].method
    recipe = {key: json.loads(typed.pop(key)) for key in typed.keys() - method.settings().keys()}
    task = replace(task, recipe=replace(task.recipe, model="tiny-bert", **recipe))
    method = method.with_settings(typed)
    (trial,) = plan_trials(
        Experiment(load_data(task, FIXTURES / "format-1/data"), task.recipe, find_checkpoint("tiny-bert")), [method], 1
    )
    stages = list(trial.trainings)
    for stage in stages:
        stages += stage.needs.values()
    return " ".join(sorted({f"{stage.work.name}:{stage.key}" for stage in stages}))


@pytest.mark.parametrize("case", KEYS)
def test_a_stage_keeps_its_released_key(case, registry, monkeypatch):
    monkeypatch.chdir(FIXTURES / "format-1")
    assert keys_of(case) == KEYS[case]


@pytest.mark.parametrize(
    ("case", "changed"),
    [
        ("clever", set()),
        ("group-dro", set()),
        ("conf-reg", {"claim-fold", "conf-reg"}),
        ("afr", {"last-layer-first", "afr"}),
        ("attribute-only", {"attribute-only"}),
    ],
)
def test_a_users_related_rows_rename_only_the_stages_that_take_folds(case, changed, registry, monkeypatch):
    monkeypatch.chdir(FIXTURES / "format-1")
    new = set(keys_of(case, built_in=False).split()) - set(KEYS[case].split())
    assert {key.partition(":")[0] for key in new} == changed
