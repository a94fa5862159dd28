import sys
from dataclasses import replace

import pytest
import torch

from bench.models.encoder import load_model
from bench.models.lora import add_adapters
from bench.models.model import build_model
from bench.training.fast.encoder import PackedEncoder, Packing
from methods import Method
from methods.pretrained.checkpoints import find_checkpoint
from tests.bench.training.families import MODERNBERT, save_decoder
from tests.bench.training.recorder import StandInRecorder
from tests.bench.training.support import DATA, RECIPE, ROWS, fit, path_of, started
from tests.support import save_encoder

LORA = replace(RECIPE, lora=2)


def weights_of(model):
    return {name: weight.detach().clone() for name, weight in model.encoder.named_parameters()}


@pytest.mark.parametrize(("family", "packed"), [("bert", False), ("bert", True), ("modernbert", True), ("gpt2", False)])
def test_every_adapter_moves_and_nothing_else_in_the_encoder(tmp_path, family, packed):
    if family == "gpt2":
        save_decoder(tmp_path, family)
    else:
        save_encoder(tmp_path, family, **(MODERNBERT if family == "modernbert" else {}))
    path = path_of(tmp_path, LORA, packed=packed)
    with started(path, Method()) as ours:
        before = weights_of(ours.model)
        ours.fit()
    moved = {name for name, weight in weights_of(ours.model).items() if not torch.equal(weight, before[name])}
    assert len(moved) >= 16
    assert moved == {name for name in before if "lora_" in name}
    assert ours.model.encoder.packed == packed

    stock = build_model(load_model(path.checkpoint), Method(), 2, "cls")
    stock.load_weights(weights := ours.model.weights())
    with path.started(Method(), 2, DATA, weights=weights) as (again, _):
        for model in (stock, again.model):
            torch.testing.assert_close(model.predict(ROWS, path.tokens), ours.model.predict(ROWS, path.tokens))


def test_each_seed_trains_alike_on_every_path_whatever_ran_before(encoder_folder):
    plain = {seed: fit(path_of(encoder_folder, LORA, packed=False), Method(), seed) for seed in (1, 2)}
    for recorder in (None, StandInRecorder()):
        fast = path_of(encoder_folder, LORA, recorder=recorder)
        assert not fast.fault(ROWS)
        for seed in (2, 1):
            assert fit(fast, Method(), seed) == pytest.approx(plain[seed], abs=1e-5)


def test_the_seed_draws_the_adapters(encoder_folder):
    path, drawn = path_of(encoder_folder, LORA), []
    for seed in (1, 2, 1):
        with started(path, Method(), seed) as ours:
            drawn.append(next(weight for name, weight in weights_of(ours.model).items() if "lora_A" in name))
    assert [torch.equal(drawn[0], other) for other in drawn[1:]] == [False, True]


def test_our_own_layers_refuse_a_wrapped_one(encoder_folder):
    add_adapters(model := load_model(find_checkpoint(str(encoder_folder))), 2)
    with pytest.raises(TypeError, match="own layers cannot compute"):
        PackedEncoder(model, Packing(0, own_layers=True))


def test_a_missing_peft_stops_the_run_before_any_training(run, out, monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    result = run("--methods", "bert", "--lora", 2)
    assert (result.status, "pip install peft" in result.err, out.exists()) == (2, True, False)


def test_a_low_rate_and_cut_rows_are_noted(run):
    said = run("--methods", "bert", "--lora", 2, "--lr", 2e-5, "--max-length", 20, "--max-train", 16).out
    assert "LoRA needs about ten times the rate of full fine-tuning, and this is 2e-05" in said
    assert "Rows are cut to fit 20 tokens: about " in said
    assert "25% of dev" in said
