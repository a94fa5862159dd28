from dataclasses import replace

import pytest

from bench.planning.pending import pending
from bench.planning.stages import Experiment, plan_trials
from methods import Method, tunable
from methods.pretrained.checkpoints import find_checkpoint
from methods.registry import ALL, find_method
from tasks.data import load_data
from tasks.loading import load_task


@pytest.fixture
def experiment(task_file):
    task = load_task(str(task_file))
    return Experiment(load_data(task), task.recipe, find_checkpoint(task.recipe.model))


def todo(experiment, *methods, seeds=1, stored=lambda stage, sets: False):
    methods = [find_method(method) if isinstance(method, str) else method for method in methods]
    return pending(experiment, plan_trials(experiment, methods, seeds), stored).todo


def keys(*arguments):
    return {stage.key for stage in todo(*arguments)}


def test_all_needs_fourteen_trainings_a_seed_and_generates_crossaug_and_rew_once(experiment):
    stages = todo(experiment, *ALL, seeds=5)
    assert sum(stage.trains for stage in stages) == 70
    assert [str(stage) for stage in stages if not stage.seed] == ["crossaug-rows", "rew-weights"]


def test_seed_one_of_every_method_comes_first_and_needs_before_their_users(experiment):
    stages = todo(experiment, *ALL, seeds=3)
    seeds = [stage.seed for stage in stages if stage.seed]
    assert seeds == sorted(seeds)
    assert all(stages.index(need) < stages.index(stage) for stage in stages for need in stage.needs.values())


def test_clever_is_the_baselines_run_and_the_calibrators_share_their_folds(experiment):
    assert keys(experiment, "clever") == keys(experiment, "bert", "claim-only")
    assert len(keys(experiment, "poe-temps") & keys(experiment, "poe-dirichlet")) == 2


@pytest.mark.parametrize(
    ("name", "typed", "retrains"),
    [
        ("clever", {"alpha": "0.7"}, False),
        ("cicr-sum", {"constant": "0"}, False),
        ("poe", {"alpha": "0.5"}, True),
        ("eda", {"n_aug": "2"}, True),
        ("rew", {"penalty": "1e-3"}, True),
        ("rew", {"penalty": "1e-10"}, False),
    ],
)
def test_only_training_settings_change_a_stage(experiment, name, typed, retrains):
    assert (keys(experiment, find_method(name).with_settings(typed)) != keys(experiment, name)) == retrains


def test_whatever_determines_a_training_changes_its_key_and_the_protocol(experiment):
    recipe, data = experiment.recipe, experiment.data
    changes = [{"epochs": 2}, {"lr": 0.5}, {"head_lr": 0.5}, {"batch_size": 2}, {"max_length": 20}]
    changes += [{"warmup": 0.1}, {"weight_decay": 0.1}]
    variants = [
        experiment,
        *(replace(experiment, recipe=replace(recipe, **change)) for change in changes),
        replace(experiment, encoder=replace(experiment.encoder, revision="other")),
        replace(experiment, data=load_data(data.task, max_train=30)),
        replace(experiment, data=replace(data, task=replace(data.task, first="evidence"))),
    ]
    assert len({keys(variant, "bert").pop() for variant in variants}) == len(variants)
    assert len({variant.protocol_id for variant in variants}) == len(variants)


def test_the_encoders_path_and_a_spelled_out_default_change_nothing(experiment):
    moved = replace(experiment.encoder, name="other", location="elsewhere")
    same = replace(experiment, encoder=moved, recipe=replace(experiment.recipe, head_lr=experiment.recipe.lr))
    assert keys(same, "poe") == keys(experiment, "poe")


def test_a_new_thesaurus_changes_eda(experiment):
    task = replace(experiment.data.task, thesaurus={"lives": ("dwells",)})
    assert not keys(replace(experiment, data=replace(experiment.data, task=task)), "eda") & keys(experiment, "eda")


def test_a_stored_training_does_not_need_its_generated_rows(experiment):
    assert todo(experiment, "eda", stored=lambda stage, sets: stage.trains) == []


def test_a_setting_added_later_renames_nothing_while_at_its_default(experiment):
    class Released(Method, name="mine"):
        alpha: float = 1.0

    class Later(Method, name="mine"):
        bias: str = tunable("claim", added_later=True)
        alpha: float = 1.0

    released, later, changed = plan_trials(experiment, [Released(2.0), Later(2.0), Later(2.0, bias="words")], 1)
    assert (later.own.key, later.fingerprint) == (released.own.key, released.fingerprint)
    assert changed.own.key != released.own.key
    assert changed.fingerprint != released.fingerprint


def test_rew_is_named_by_the_settings_that_it_was_released_with():
    rew = find_method("rew")
    assert rew.hashed_settings() == {"top": 20, "from_file": False}
    assert rew.needs()["weights"].hashed_settings() == {"top": 20}


@pytest.mark.parametrize("changes", [{"lr": 0.5}, {"head_lr": 0.5, "epochs": 2}, {"epochs": 1}])
def test_a_rows_recipe_names_its_stages_as_the_whole_experiments_would(experiment, changes):
    methods = [find_method(name) for name in ("bert", "eda", "clever", "conf-reg")]
    whole = replace(experiment, recipe=replace(experiment.recipe, **changes))
    ours, theirs = plan_trials(experiment, methods, 1, [changes] * 4), plan_trials(whole, methods, 1)
    for one, other in zip(ours, theirs, strict=True):
        assert one.fingerprint == other.fingerprint
        assert [(s.key, s.schedule) for s in one.trainings] == [(s.key, s.schedule) for s in other.trainings]


def test_a_stages_own_epochs_win_over_its_rows(experiment):
    (trial,) = plan_trials(experiment, [find_method("shallow-only")], 1, [{"epochs": 2, "lr": 0.5}])
    assert (trial.own.schedule, trial.own.label) == ((5, 0.5, 0.5, 0, 0), "shallow-only at epochs=2,lr=0.5")
