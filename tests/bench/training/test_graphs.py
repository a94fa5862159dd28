"""The GPU's path: on the CPU with stand-ins, and on a GPU where there is one."""

import itertools
import random
import sys
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_leaves

from bench.models.batches import batch_of
from bench.training.fast.compiled import CompiledLayer
from bench.training.fast.graphs import BrokenCapture, CudaRecorder
from bench.training.fast.layers import whole_layer
from methods import Method
from methods.registry import find_method, registered
from tests.bench.training.recorder import StandInRecorder
from tests.bench.training.support import RECIPE, ROWS, fit, path_of, started
from tests.support import run_python, run_records

WAITS_FOR_THE_GPU = """
import torch
from methods import Method, register

@register("waits")
class Waits(Method):
    cuda_graph = True

    def loss(self, heads, batch):
        torch.cuda.synchronize()
        return super().loss(heads, batch)
"""
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


class AnyColumn(dict):
    def __missing__(self, name):
        return self["log_bias"]


def any_batch(inputs, state):
    batch = batch_of(inputs, state)
    return replace(batch, columns=AnyColumn(batch.columns))


def weighted(weight):
    class Weighted(Method, name="mine"):
        cuda_graph = True

        def loss(self, heads, batch):
            return super().loss(heads, batch) * weight(heads["pair"], batch.label)

    return Weighted()


@pytest.fixture
def plain(encoder_folder):
    return path_of(encoder_folder, packed=False)


@pytest.fixture
def fast(encoder_folder):
    return path_of(encoder_folder)


def switching(parent, **declared):
    """A subclass whose loss doubles after six steps, by a counter in Python."""
    steps = itertools.count()

    def loss(self, heads, batch):
        return parent.loss(self, heads, batch) * (1 if next(steps) < 6 else 2)

    return type("Mine", (parent,), {"loss": loss, "__module__": __name__, **declared})()


@pytest.mark.parametrize(
    "parent", [Method, type(find_method("poe")), type(weighted(lambda *_: 1))], ids=["own", "built-in", "one that asks"]
)
def test_a_users_code_runs_at_every_step_as_on_a_cpu(encoder_folder, plain, parent):
    graphed = path_of(encoder_folder, recorder=StandInRecorder())
    with started(graphed, switching(parent)) as ours:
        assert ours.fit() == pytest.approx(fit(plain, switching(parent)), abs=1e-5)
    record = graphed.record(ours.loop)
    assert (graphed.recorder.captures, record["cuda_graphs"]) == (0, False)
    assert "set cuda_graph = True" in record["notes"][-1]


def test_a_class_that_asks_for_a_graph_is_replayed_without_its_python(encoder_folder, plain):
    replayed = fit(path_of(encoder_folder, recorder=StandInRecorder()), switching(Method, cuda_graph=True))
    assert replayed == pytest.approx(fit(plain, Method()), abs=1e-5)
    assert replayed != pytest.approx(fit(plain, switching(Method)), abs=0.1)


def test_graphs_serve_later_seeds_and_each_training_starts_afresh(encoder_folder, plain):
    graphed, captures = path_of(encoder_folder, recorder=StandInRecorder()), []
    for name, seed in [("poe-temps", 1), ("cicr-fc", 1), ("poe-temps", 2), ("cicr-fc", 1)] * 2:
        assert fit(graphed, find_method(name), seed) == pytest.approx(fit(plain, find_method(name), seed), abs=1e-5)
        captures.append(graphed.recorder.captures)
    assert captures[0] >= 1
    assert captures[-1] == captures[-3] <= 8


def test_a_kept_graph_never_serves_another_weight_decay(encoder_folder, plain):
    graphed, losses = path_of(encoder_folder, recorder=StandInRecorder()), []
    for changes in ({}, {"weight_decay": 5}, {"weight_decay": 5, "warmup": 0.3}):
        for path in (graphed, plain):
            path.recipe = replace(RECIPE, **changes)
        losses.append(fit(graphed, find_method("bert")))
        assert losses[-1] == pytest.approx(fit(plain, find_method("bert")), abs=1e-5)
    assert losses[0] != pytest.approx(losses[1], abs=1e-4)


def test_the_tensors_that_a_graph_holds_never_move(encoder_folder):
    graphed, places = path_of(encoder_folder, recorder=StandInRecorder()), []
    for name, seed in [("poe", 1), ("bert", 1), ("poe", 2)]:
        with started(graphed, find_method(name), seed) as ours:
            ours.fit()
        optimiser = ours.loop.optimiser
        moments = [value for weight in ours.model.parameters() for value in optimiser.state.get(weight, {}).values()]
        tensors = [*ours.model.parameters(), *moments, *(group["lr"] for group in optimiser.param_groups)]
        places.append([tensor.data_ptr() for tensor in tensors])
    assert places[0] == places[2]


WITH_ENCODER = {name: method() for name, method in registered().items() if method.trains and method().network()}
WITH_ENCODER["lff-biased"] = find_method("lff").needs()["biased"]


@pytest.mark.parametrize("name", ["group-dro", "lff-biased"])
def test_a_methods_state_starts_afresh_for_each_seed_in_the_tensors_that_its_graphs_hold(encoder_folder, name):
    paths = path_of(encoder_folder, recorder=StandInRecorder()), path_of(encoder_folder, packed=False)
    places = []
    for seed in (1, 2):
        with started(paths[0], WITH_ENCODER[name], seed) as ours, started(paths[1], WITH_ENCODER[name], seed) as stock:
            assert ours.fit() == pytest.approx(stock.fit(), abs=1e-5)
        torch.testing.assert_close([ours.loop.state, ours.loop.logged], [stock.loop.state, stock.loop.logged])
        places.append([tensor.data_ptr() for tensor in (*ours.loop.state.values(), *ours.loop.logged.values())])
    assert places[0] == places[1]
    assert ours.loop.graphs.replays
    ours.loop.set_state({"another": torch.zeros(1).numpy()})
    assert not ours.loop.graphs.replays


@pytest.mark.parametrize("name", WITH_ENCODER)
def test_every_built_in_method_is_replayed_and_follows_the_plain_path(encoder_folder, plain, monkeypatch, name):
    monkeypatch.setattr("bench.training.loop.batch_of", any_batch)
    with started(path_of(encoder_folder, recorder=StandInRecorder()), WITH_ENCODER[name]) as ours:
        assert ours.fit() == pytest.approx(fit(plain, WITH_ENCODER[name]), abs=1e-5)
    assert ours.loop.graphs.replays


@pytest.mark.parametrize("name", WITH_ENCODER)
def test_a_step_and_an_evaluation_leave_no_tensor_on_the_cpu_and_read_no_value(encoder_folder, monkeypatch, name):
    """On the meta device, a tensor has no values and mixes with none from the CPU."""
    monkeypatch.setattr(sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", lambda weight: None)
    monkeypatch.setattr(torch, "_fused_adamw_", update := Mock())  # it has no kernel for that device
    monkeypatch.setattr("bench.training.loop.batch_of", any_batch)
    path = path_of(encoder_folder, device="meta", recorder=StandInRecorder())
    with started(path, WITH_ENCODER[name]) as ours:
        ours.model.train()
        for inputs in ours.batches[:3]:  # the third is captured
            ours.loop.graphs.run(ours.loop.train_on, inputs)
    updated = [leaf for leaf in tree_leaves([*update.call_args.args, update.call_args.kwargs]) if torch.is_tensor(leaf)]
    outputs = ours.model.evaluate(ROWS, path.tokens).values()
    assert not ours.loop.graphs.obstacle
    assert {tensor.device.type for tensor in (*updated, *outputs, *ours.loop.logged.values())} == {"meta"}
    assert {len(output) for output in outputs} == {len(ROWS)}


@pytest.mark.parametrize("name", ["cicr-sum", "self-debias"])
def test_the_rest_of_a_step_reads_no_tensors_value(encoder_folder, name):
    with started(path_of(encoder_folder, recorder=StandInRecorder()), find_method(name)) as ours:
        with FakeTensorMode(allow_non_fake_inputs=True) as mode:  # raises if Python asks for a value
            inputs = {key: mode.from_tensor(tensor) for key, tensor in ours.batches[0].items()}
            ours.loop.graphs.run(ours.loop.train_on, inputs)
        assert ours.loop.optimiser.state


@pytest.mark.parametrize(
    ("weight", "cause"),
    [
        (lambda logits, label: logits.abs().max().item(), "read a tensor's values"),
        (lambda logits, label: 2 if label.sum() > 3 else 1, "read a tensor's values"),
        (lambda logits, label: logits[label == 0].sum().exp(), "read a tensor's values"),
        (lambda logits, label: torch.tensor([1.0, 2.0], device=label.device)[label], "move data"),
        (lambda logits, label: random.random(), "change from step to step"),
    ],
)
def test_a_loss_that_no_graph_can_hold_runs_without_one_with_a_note(encoder_folder, plain, weight, cause):
    graphed = path_of(encoder_folder, recorder=StandInRecorder())
    random.seed(0)
    with started(graphed, weighted(weight)) as ours:
        losses = ours.fit()
    random.seed(0)
    assert losses == pytest.approx(fit(plain, weighted(weight)), abs=1e-5)
    assert graphed.recorder.captures == 0
    assert (
        f"mine runs without a CUDA graph, which is slower: its heads or loss {cause}"
        in graphed.record(ours.loop)["notes"][-1]
    )


def test_each_graph_is_captured_with_a_cublas_workspace_of_its_own(monkeypatch):
    events = []

    @contextmanager
    def graph(*arguments, **options):
        yield events.append("capture")

    def broken():
        raise RuntimeError("operation not permitted when stream is capturing")

    for name in ("Stream", "graph_pool_handle", "CUDAGraph"):
        monkeypatch.setattr(torch.cuda, name, Mock())
    monkeypatch.setattr(torch.cuda, "graph", graph)
    monkeypatch.setattr(torch, "zeros", Mock())
    monkeypatch.setattr(torch._C, "_cuda_clearCublasWorkspaces", lambda: events.append("clear"), raising=False)
    (recorder := CudaRecorder()).capture(lambda: None)
    with pytest.raises(BrokenCapture, match="not permitted"):
        recorder.capture(broken)
    assert events == ["clear", "capture", "clear"] * 3  # the first graph keeps the pool alive


def test_the_layer_is_compiled_once_for_all_layers_shapes_and_seeds(encoder_folder, plain):
    compiled, count = path_of(encoder_folder), itertools.count()  # torch compiles nothing under the stand-in
    torch.compiler.reset()
    compiled.compiled = CompiledLayer(lambda graph, inputs: (next(count), graph)[1])
    method = find_method("self-debias").with_settings({"layer": "12"})  # runs both layers whole
    for seed in (1, 2):
        assert fit(compiled, method, seed) == pytest.approx(fit(plain, method, seed), abs=1e-5)
    assert next(count) == 1


def test_off_the_cpu_the_layer_with_dropout_compiles_to_one_graph(plain):
    with started(plain, Method()) as ours:
        layer = ours.model.encoder.model.encoder.layer[0].to("meta").train()
    layer.attention.self.dropout.p = layer.output.dropout.p = 0.1
    states, mask = torch.empty(4, 32, 16, device="meta"), torch.empty(4, 1, 32, 32, device="meta")
    whole = torch.compile(whole_layer, dynamic=True, fullgraph=True, backend="eager")  # raises at a break
    assert whole(layer, states, mask).shape == states.shape


@pytest.mark.parametrize("name", ["cicr-sum", "self-debias"])
def test_bf16_follows_fp32_and_the_heads_stay_in_fp32(fast, name):
    with started(fast, find_method(name)) as ours:
        ours.model.bf16 = True
        assert {logits.dtype for logits in ours.model(ours.batches[0]).values()} == {torch.float32}
        losses = ours.fit()
    assert losses == pytest.approx(exact := fit(fast, find_method(name)), abs=0.03)
    assert losses != pytest.approx(exact, abs=1e-5)


def test_a_failed_compilation_falls_back_with_a_note(encoder_folder, plain):
    def backend(graph, inputs):
        raise RuntimeError("no compiler")

    compiled = path_of(encoder_folder)
    compiled.compiled = CompiledLayer(backend)
    with started(compiled, Method()) as ours:
        assert ours.fit() == pytest.approx(fit(plain, Method()), abs=1e-5)
    assert "compiling failed" in compiled.record(ours.loop)["notes"][-1]


def test_an_apple_gpu_and_a_gpu_without_bf16_are_noted(fast, monkeypatch):
    with started(fast, Method()) as ours:
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
        assert fast.record(ours.loop)["notes"] == ["An Apple GPU is not supported, so training runs on the CPU."]
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
        fast.device = torch.device("cuda")
        assert fast.record(ours.loop)["notes"] == ["This GPU has no bf16, so training runs in fp32, which is slower."]


@needs_cuda
@pytest.mark.parametrize("steps", [10, 10_000], ids=["uncompiled", "compiled"])
def test_on_a_gpu_graphs_follow_the_plain_steps_through_methods_and_seeds(encoder_folder, plain, steps):
    gpu = path_of(encoder_folder, device="cuda", steps=steps)
    for seed, name in itertools.product((1, 2), ("bert", "poe-temps", "cicr-fc", "self-debias", "group-dro")):
        with started(gpu, find_method(name), seed) as ours:
            assert ours.fit() == pytest.approx(fit(plain, find_method(name), seed), abs=0.03)
        assert ours.loop.graphs.replays
        assert not [note for note in gpu.record(ours.loop)["notes"] if "bf16" not in note]


@needs_cuda
@pytest.mark.parametrize("bf16", [False, True])
def test_on_a_gpu_the_compiled_and_captured_step_passes_its_proof(encoder_folder, bf16):
    path = path_of(encoder_folder, device="cuda", steps=10_000, bf16=bf16 and torch.cuda.is_bf16_supported())
    assert (path.fault(ROWS[:16]), path.compiled.failure) == ("", "")


@needs_cuda
def test_on_a_gpu_a_stage_runs_again_after_a_broken_capture(task_file, tmp_path, out):
    (tmp_path / "waits.py").write_text(WAITS_FOR_THE_GPU)
    flags = "--task", task_file, "--out", out, "--seeds", 1, "--epochs", 3, "--executor", "inline"
    result = run_python("-m", "bench", "run", *flags, "--methods", f"{tmp_path / 'waits.py'},poe")
    assert result.returncode == 0, result.stderr
    graphs = {record["name"]: record["cuda_graphs"] for record in run_records(out).values()}
    assert (graphs["waits"], graphs["poe"]) == (False, True)
