"""Packed rows through the stock layers, as ModernBERT and LoRA read them, must suit a CUDA graph too."""

from dataclasses import replace

import pytest
import torch

from bench.models.batches import on_device
from bench.training.fast.graphs import Watch
from methods import Method
from methods.registry import find_method
from tests.bench.training.families import MODERNBERT
from tests.bench.training.recorder import StandInRecorder
from tests.bench.training.support import RECIPE, path_of, started
from tests.support import save_encoder


@pytest.mark.parametrize(("family", "lora"), [("modernbert", None), ("modernbert", 2), ("bert", 2)])
def test_they_leave_no_tensor_on_the_cpu_and_read_no_value(tmp_path, family, lora):
    save_encoder(tmp_path, family, **(MODERNBERT if family == "modernbert" else {}))
    with started(path_of(tmp_path, replace(RECIPE, lora=lora), recorder=StandInRecorder()), Method()) as ours:
        model, inputs = ours.model.train().to("meta"), on_device(ours.batches[0], torch.device("meta"))
    with Watch(torch.device("meta")) as watch:
        model(inputs)["pair"].sum().backward()
    assert watch.operations
    assert not watch.obstacle


def test_a_loop_that_is_kept_for_its_graphs_takes_the_next_stages_settings(encoder_folder):
    path, loops = path_of(encoder_folder, recorder=StandInRecorder()), []
    for constant in ("0.5", "2"):
        with started(path, method := find_method("cicr-sum").with_settings({"constant": constant})) as ours:
            loops.append(ours.loop)
        assert ours.loop.method is method
    assert loops[0] is loops[1]
