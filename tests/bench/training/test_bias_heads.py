from dataclasses import replace

import numpy as np
import pytest

from bench.models.bias_heads import bias_heads
from bench.planning.stages import Experiment, plan_trials
from methods.cicr import CicrSum
from methods.pretrained.checkpoints import find_checkpoint
from methods.registry import find_method
from tasks.data import load_data
from tasks.loading import load_task
from tests.bench.training.support import RECIPE, ROWS, fit, path_of, started

ON_TOKENS = replace(RECIPE, bias_head="tokens")


@pytest.mark.parametrize("method", [find_method("poe"), CicrSum(literal_gradients=True)])
def test_heads_on_token_states_train_on_the_fast_path_as_on_the_plain_one(encoder_folder, method):
    plain = fit(path_of(encoder_folder, ON_TOKENS, packed=False), method)
    assert fit(path_of(encoder_folder, ON_TOKENS), method) == pytest.approx(plain, abs=1e-5)
    assert fit(path_of(encoder_folder), method) != pytest.approx(plain, abs=1e-3)


def test_only_the_trainings_with_a_bias_head_depend_on_what_it_reads(task_file):
    task = load_task(str(task_file))
    methods = [find_method(name) for name in ("bert", "claim-only", "adversarial", "poe-temps", "poe", "cicr-fc")]
    pooled, tokens = (
        Experiment(load_data(task), replace(task.recipe, bias_head=head), find_checkpoint(task.recipe.model))
        for head in ("pooled", "tokens")
    )
    pairs = zip(plan_trials(pooled, methods, 1), plan_trials(tokens, methods, 1), strict=True)
    assert [one.method.name for one, other in pairs if one.own.key != other.own.key] == ["poe", "cicr-fc"]
    assert pooled.protocol_id != tokens.protocol_id
    assert bias_heads(methods[-1].network()) == ["evidence", "claim"]


def test_evaluation_encodes_each_distinct_text_once_and_gives_what_whole_rows_give(encoder_folder):
    path, encoded = path_of(encoder_folder, ON_TOKENS), []
    with started(path, CicrSum()) as ours:
        (inputs,), places = ours.batcher.evaluation(ROWS, tokens=10**6)
        whole = ours.model.eval()(inputs)
        ours.model.encoder.register_forward_hook(lambda module, given, result: encoded.append(len(given[1])))
        logits = ours.model.predict(ROWS * 2, path.tokens)
    assert encoded == [len(ROWS), len({row.evidence for row in ROWS}), len({row.claim for row in ROWS})]
    for head, values in whole.items():
        assert logits[head] == pytest.approx(np.tile(values.detach().numpy()[places], (2, 1)), abs=1e-5)
