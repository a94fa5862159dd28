"""The fast path. It caches weights, compiled code and CUDA graphs between runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from bench.models.batches import Batcher
from bench.models.devices import has_bf16
from bench.models.encoder import Encoder
from bench.models.model import Model
from bench.planning.stages import Schedule
from bench.training.fast import proof
from bench.training.fast.compiled import CompiledLayer
from bench.training.fast.encoder import PackedEncoder, Packing
from bench.training.fast.graphs import BrokenCapture, CudaRecorder, may_replay
from bench.training.fast.layers import whole_layer
from bench.training.fast.loop import FastLoop
from bench.training.fast.products import faster_products
from bench.training.fast.vocabulary import narrowed_vocabulary
from bench.training.loop import Loop
from bench.training.path import PlainPath
from methods import Method, TrainingSet
from tasks import Row
from tasks.errors import first_line

_METHODS_KEPT = 32
_STEPS_WORTH_COMPILING = 2000  # in one training; a shorter sweep would spend more on compiling than it gains


class FastPath(PlainPath):
    """A graph is tied to the tensors that it was captured with. So under graphs, every training of a worker uses the
    same encoder and the same moments, and each method the same heads. They are overwritten in place at each start.
    """

    def __init__(self, plain: PlainPath, packing: Packing | None, steps: int, *, bf16: bool) -> None:
        """`steps` is the length of the baseline's training."""
        super().__init__(plain.checkpoint, plain.recipe, plain.classes, plain.tokens, plain.device)
        if packing and self.recipe.lora:  # adapters wrap the stock layers, and act only when those are called
            packing = replace(packing, own_layers=False)
        self.packing, self.bf16 = packing, bf16
        own_layers, on_gpu = packing is not None and packing.own_layers, self.device.type == "cuda"
        self.unpadded = own_layers and self.device.type == "cpu"
        self.recorder = CudaRecorder() if on_gpu and packing else None
        self.compiled = CompiledLayer() if on_gpu and own_layers and steps >= _STEPS_WORTH_COMPILING else None
        self.products = self._faster_products()
        self.difference: float | None = None  # from the plain path, once `fault` has measured it
        self._graphs_proven, self._bf16_fault = False, ""
        self._encoder: Encoder | None = None
        self._moments: defaultdict[Tensor, dict[str, Tensor]] = defaultdict(dict)
        self._kept: dict[tuple[str, str, float], FastLoop] = {}

    def fault(self, rows: Sequence[Row], *, graphs: bool = True) -> str:
        """Why this path is unfit, unless it gives the plain path's loss and gradients on those rows. Tried once.

        It gives up bf16 before it gives up packing: ModernBERT's gradients can be mostly rounding in bf16.
        """
        if (fault := self._fault(rows, graphs=graphs)) and self.bf16 and self.packing:
            self.bf16, self.difference, self._bf16_fault = False, None, fault
            self.products = self._faster_products()
            return self._fault(rows, graphs=graphs)
        return fault

    def _fault(self, rows: Sequence[Row], *, graphs: bool) -> str:
        recorder = self.recorder if graphs else None
        if self.difference is None or (recorder and not self._graphs_proven):
            plain = self._proof_step(rows, Encoder(self._pretrained(0)), None, bf16=False)
            try:
                fast = self._proof_step(rows, self._fast_encoder(0), recorder, bf16=self.bf16)
            except (BrokenCapture, MemoryError, torch.OutOfMemoryError):
                raise
            except Exception as error:  # whatever this encoder, device or version of torch cannot do
                return f"it failed ({first_line(error)})"
            self.difference, self._graphs_proven = proof.difference(fast, plain), recorder is not None
        if self.difference <= (proof.TOLERANCE_BF16 if self.bf16 else proof.TOLERANCE):
            return ""
        return f"its loss or gradients differ from the plain path's by {self.difference:.1%}"

    @contextmanager
    def started(
        self,
        method: Method,
        seed: int,
        data: TrainingSet,
        schedule: Schedule | None = None,
        *,
        graphs: bool = True,
        weights: bytes | None = None,
    ) -> Iterator[tuple[Loop, Batcher]]:
        schedule = schedule or Schedule.of(self.recipe)
        model = Model(self._new_encoder(seed), self.heads(method), self.classes, seed, self.device, self.bf16)
        if weights is not None:
            model.load_weights(weights, strict=False)
        graphed = graphs and self.recorder is not None and self._has_few_shapes(method) and may_replay(method)
        batcher = Batcher(self.tokens, model.views, packed=model.encoder.packed, few_shapes=graphed)
        if graphed:
            yield self._graphed_loop(model, method, schedule), batcher
            return
        narrows = self.unpadded and not schedule.weight_decay  # decay moves the unused embeddings too
        with narrowed_vocabulary(model.encoder.model, batcher.vocabulary(data)) if narrows else nullcontext():
            yield FastLoop(model, method, schedule), batcher

    def record(self, loop: Loop) -> dict[str, Any]:
        notes, graphs = super().record(loop)["notes"], getattr(loop, "graphs", None)
        if self.device.type == "cuda" and not has_bf16(self.device):
            notes.append("This GPU has no bf16, so training runs in fp32, which is slower.")
        if self._bf16_fault:
            notes.append(f"Training runs in fp32, which is slower. In bf16, {self._bf16_fault}.")
        if self.compiled and self.compiled.failure:
            notes.append(f"The encoder runs uncompiled, which is slower: compiling failed ({self.compiled.failure}).")
        if graphs and graphs.obstacle:
            notes.append(f"{loop.method.name} runs without a CUDA graph, which is slower: {graphs.obstacle}.")
        if self.recorder and not self._has_few_shapes(loop.method):
            notes.append(f"{self.architecture.title} runs without a CUDA graph, because each row sets its shapes.")
        elif self.recorder and not may_replay(loop.method):
            notes.append(
                f"{loop.method.name} runs without a CUDA graph, which is slower. "
                "If its heads and loss run the same Python at every step, set cuda_graph = True in its class."
            )
        return {
            "path": "fast" if self.packing else "plain",
            "precision": "bf16" if self.bf16 else "fp32",
            "products": self.products,
            "packed": self.packing is not None,
            "cuda_graphs": bool(graphs and not graphs.obstacle),
            "notes": notes,
        }

    def _faster_products(self) -> str:
        return faster_products(self.checkpoint.config["hidden_size"]) if self.unpadded and not self.bf16 else "torch"

    def _has_few_shapes(self, method: Method) -> bool:
        return self.architecture.has_few_shapes or self.architecture.heads(method) == method.network()

    def _proof_step(
        self, rows: Sequence[Row], encoder: Encoder, recorder: CudaRecorder | None, *, bf16: bool
    ) -> dict[str, Tensor]:
        model = Model(encoder, Method().network(), self.classes, 0, self.device, bf16)
        batcher = Batcher(self.tokens, model.views, packed=encoder.packed, few_shapes=recorder is not None)
        return proof.one_step(model, batcher, rows, recorder)

    def _fast_encoder(self, seed: int) -> Encoder:
        if self.packing is None:
            return Encoder(self._pretrained(seed))
        run_layer = self.compiled or (whole_layer if self.recorder else None)
        return PackedEncoder(self._pretrained(seed), self.packing, run_layer, self.products)

    def _new_encoder(self, seed: int) -> Encoder:
        if self._encoder is not None:
            _overwrite(self._encoder.model, self._pretrained(seed))
            return self._encoder
        encoder = self._fast_encoder(seed)
        self._encoder = encoder if self.recorder else None
        return encoder

    def _graphed_loop(self, model: Model, method: Method, schedule: Schedule) -> FastLoop:
        key = method.name, repr(method.training_settings()), schedule.weight_decay  # a graph holds it as a constant
        loop = self._kept.pop(key, None)
        # A plug-in's class is new for each stage, and its loop takes the place of the last one.
        if loop and type(loop.method) is type(method) and loop.graphs and not loop.graphs.obstacle:
            _overwrite(loop.model.network, model.network)
            loop.method, loop.schedule = method, schedule  # it trains alike, but may decide otherwise
        else:
            loop = FastLoop(model, method, schedule, self.recorder)
            loop.optimiser.state = self._moments
        self._kept = dict([*self._kept.items(), (key, loop)][-_METHODS_KEPT:])
        in_use = {weight for kept in self._kept.values() for weight in kept.parameters}
        for weight in self._moments.keys() - in_use:
            del self._moments[weight]
        for weight in loop.parameters:
            for value in self._moments.get(weight, {}).values():
                value.zero_()
        return loop


@torch.no_grad()
def _overwrite(target: nn.Module, source: nn.Module) -> None:
    for old, new in zip(*(chain(part.parameters(), part.buffers()) for part in (target, source)), strict=True):
        old.copy_(new)
