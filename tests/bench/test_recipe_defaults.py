"""What a recipe takes where nobody has said: the length of a row and of a claim, and LoRA's rate."""

from dataclasses import replace

import pytest

from bench.console import plain_console
from bench.planning.entries import choose_methods
from bench.planning.experiments import load_experiment, requested_task
from bench.planning.stages import plan_trials
from bench.request import Request
from tasks.spec import builtin_names
from tests.support import json_lines, save_encoder, town_records


def experiment_of(task, **flags):
    request = Request(**flags)
    return load_experiment(request, requested_task(request, str(task)), plain_console())


@pytest.fixture(scope="module")
def long_encoder(tmp_path_factory):
    return str(save_encoder(tmp_path_factory.mktemp("long"), max_position_embeddings=512))


def with_rows(task_file, count, tokens):
    """The task without a length, and with 100 training rows of which `count` have so many tokens."""
    task_file.write_text(task_file.read_text().replace(", max_length = 32", ""))
    records = town_records(100)
    for record in records[:count]:
        record["evidence"] = "old " * (tokens - 8)
    (task_file.parent / "train.jsonl").write_text(json_lines(records))
    return task_file


@pytest.mark.parametrize(
    ("count", "tokens", "length"), [(50, 128, 128), (1, 400, 128), (2, 129, 256), (50, 257, 512), (50, 900, 512)]
)
def test_the_length_is_the_least_that_holds_99_rows_of_100(task_file, long_encoder, count, tokens, length):
    assert experiment_of(with_rows(task_file, count, tokens), model=long_encoder).recipe.max_length == length


def test_a_flag_a_task_file_and_the_encoders_limit_come_before_the_rows(task_file, long_encoder):
    assert experiment_of(task_file, model=long_encoder).recipe.max_length == 32
    with_rows(task_file, 100, 200)
    assert experiment_of(task_file.parent / "train.jsonl", model=long_encoder).recipe.max_length == 256
    assert experiment_of(task_file, model=long_encoder, max_length=128).recipe.max_length == 128
    assert experiment_of(task_file).recipe.max_length == 128  # the tiny encoder has 140 positions


@pytest.mark.parametrize("name", builtin_names())
def test_a_built_in_task_states_its_lengths(name):
    task = requested_task(Request(), name)
    assert (task.states_length, task.recipe.claim_length) == (True, None if task.single_text else 64)


def test_a_longer_claim_changes_the_keys_of_those_that_read_it_alone(task_file):
    now = experiment_of(task_file, max_length=128)
    before = replace(now, recipe=replace(now.recipe, claim_length=64))
    methods = [entry.method for entry in choose_methods(["claim-only", "poe", "conf-reg", "jtt"], now.data.task)]
    trials = zip(plan_trials(now, methods, 1), plan_trials(before, methods, 1), strict=True)
    assert {new.method.name for new, old in trials if new.own.key != old.own.key} == {"claim-only", "poe", "conf-reg"}
    assert ("claim_length" in before.training_terms, now.training_terms["claim_length"]) == (False, 128)


@pytest.mark.parametrize(
    ("recipe", "flags", "rate"),
    [
        ("", {}, 2e-5),
        ("", {"lora": 8}, 2e-4),
        ("", {"lora": 8, "preset": "laptop"}, 2e-4),
        ("", {"lora": 8, "lr": 2e-5}, 2e-5),
        ("lr = 1e-3", {"lora": 8}, 1e-3),
        ("lora = 8", {}, 2e-4),
        ("lora = 8", {"preset": "laptop"}, 2e-4),
        ("lora = 8, lr = 5e-5", {"lora": 4}, 5e-5),
    ],
)
def test_lora_has_a_rate_of_its_own_unless_one_comes_with_it(tmp_path, recipe, flags, rate):
    (path := tmp_path / "mine.toml").write_text(f'extends = "fever"\nrecipe = {{ {recipe} }}')
    assert requested_task(Request(**flags), str(path)).recipe.lr == rate
