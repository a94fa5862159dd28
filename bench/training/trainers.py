"""Hands each training a trainer at its start, and caches weights, compiled code and CUDA graphs between runs."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from bench.training import proof
from bench.training.batches import Batcher
from bench.training.compiled import CompiledLayer
from bench.training.devices import has_bf16
from bench.training.encoder import Encoder, Packing, load_model
from bench.training.graphs import BrokenCapture, CudaRecorder
from bench.training.kernelgat import heads_for
from bench.training.layers import whole_layer
from bench.training.loop import Trainer
from bench.training.model import Model
from bench.training.products import faster_products
from bench.training.tokens import TokenCache
from bench.training.vocabulary import narrowed_vocabulary
from methods import Method, TrainingSet
from tasks import Row
from tasks.checkpoints import Checkpoint
from tasks.errors import first_line
from tasks.spec import Recipe

_METHODS_KEPT = 32
_STEPS_WORTH_COMPILING = 2000  # in one training; a shorter sweep would spend more on compiling than it gains


class Trainers:
    """A graph is tied to the tensors that it was captured with. So under graphs, every training of a worker uses the
    same encoder and the same moments, and each method the same heads. They are overwritten in place at each start.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        packing: Packing | None,
        recipe: Recipe,
        classes: int,
        tokens: TokenCache,
        steps: int,
        device: torch.device,
        bf16: bool = False,
    ) -> None:
        """`steps` is the length of a plain training."""
        self.checkpoint, self.packing, self.recipe, self.classes = checkpoint, packing, recipe, classes
        self.tokens, self.device, self.bf16 = tokens, device, bf16
        on_gpu = self.device.type == "cuda"
        self.recorder = CudaRecorder() if on_gpu and packing else None
        self.compiled = CompiledLayer() if on_gpu and self.own_layers and steps >= _STEPS_WORTH_COMPILING else None
        choice_of_products = self.own_layers and device.type == "cpu" and not bf16
        self.products = faster_products(checkpoint.config["hidden_size"]) if choice_of_products else "torch"
        self.difference: float | None = None  # from the plain path, once `prove` has measured it
        self.fallback = ""  # why `prove` gave the fast path up
        self._graphs_proven = False
        self._stock: Any = None
        self._encoder: Encoder | None = None
        self._moments: defaultdict[Tensor, dict[str, Tensor]] = defaultdict(dict)
        self._kept: dict[tuple[type, str], Trainer] = {}

    @property
    def own_layers(self) -> bool:
        return self.packing is not None and self.packing.own_layers

    def prove(self, rows: Sequence[Row], *, graphs: bool = True) -> None:
        """Take the plain path from now on, unless the fast one gives its loss and gradients on this batch."""
        graphs = graphs and self.recorder is not None
        if (self.packing is None and not self.bf16) or (self.difference is not None and self._graphs_proven >= graphs):
            return
        plain = self._proof_step(rows, Encoder(self._new_stock(), None), bf16=False)
        try:
            fast = self._proof_step(rows, self._fast_encoder(), self.recorder if graphs else None, bf16=self.bf16)
            self.difference, self._graphs_proven = proof.difference(fast, plain), graphs
            if not self.difference <= proof.tolerance(bf16=self.bf16):
                self.fallback = f"its loss or gradients differ from the plain path's by {self.difference:.1%}"
        except (BrokenCapture, MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:  # whatever this encoder, device or version of torch cannot do
            self.fallback = f"it failed ({first_line(error)})"
        if self.fallback:
            self.packing, self.bf16, self.recorder, self.compiled, self.products = None, False, None, None, "torch"

    @contextmanager
    def started(
        self, method: Method, seed: int, data: TrainingSet, *, graphs: bool = True
    ) -> Iterator[tuple[Trainer, Batcher]]:
        """The trainer, as new, and the maker of its batches. Its model can predict after the context has ended."""
        heads = heads_for(method, self.recipe.architecture)
        model = Model(self._new_encoder(seed), heads, self.classes, seed, self.device, self.bf16)
        graphed = graphs and self.recorder is not None and all(view.text != "sentences" for view in model.views)
        batcher = Batcher(self.tokens, model.views, packed=self.packing is not None, few_shapes=graphed)
        if graphed:
            yield self._graphed_trainer(model, method), batcher
            return
        narrow = self.own_layers and self.device.type == "cpu"
        with narrowed_vocabulary(model.encoder.model, batcher.vocabulary(data.rows)) if narrow else nullcontext():
            yield Trainer(model, method, self.recipe), batcher

    def notes(self, trainer: Trainer) -> list[str]:
        """Where a training that has ended fell back to something slower."""
        notes = []
        if self.device.type == "cpu" and torch.backends.mps.is_available():
            notes.append("An Apple GPU is not supported, so training runs on the CPU.")
        if self.device.type == "cuda" and not has_bf16(self.device):
            notes.append("This GPU has no bf16, so training runs in fp32, which is slower.")
        if self.compiled and self.compiled.failure:
            notes.append(f"The encoder runs uncompiled, which is slower: compiling failed ({self.compiled.failure}).")
        if trainer.graphs and trainer.graphs.obstacle:
            notes.append(
                f"{trainer.method.name} runs without a CUDA graph, which is slower: {trainer.graphs.obstacle}."
            )
        if self.recorder and any(view.text == "sentences" for view in trainer.model.views):
            notes.append("KernelGAT runs without a CUDA graph, because each row's sentences set its shapes.")
        return notes

    def _proof_step(
        self, rows: Sequence[Row], encoder: Encoder, recorder: CudaRecorder | None = None, *, bf16: bool
    ) -> proof.Step:
        model = Model(encoder, Method().network(), self.classes, 0, self.device, bf16)
        batcher = Batcher(self.tokens, model.views, packed=encoder.packing is not None, few_shapes=bool(recorder))
        return proof.one_step(model, batcher, rows, recorder)

    def _new_stock(self, seed: int = 0) -> Any:
        torch.manual_seed(seed)  # before loading, for an encoder whose pooler was not pretrained
        stock = self._stock
        if stock is None:
            before = torch.get_rng_state()
            stock = load_model(self.checkpoint)
            if torch.equal(before, torch.get_rng_state()):  # otherwise some weights were drawn, and depend on the seed
                self._stock = stock
        return copy.deepcopy(stock)

    def _fast_encoder(self, seed: int = 0) -> Encoder:
        encoder = Encoder(self._new_stock(seed), self.packing)
        encoder.run_layer, encoder.products = self.compiled or (whole_layer if self.recorder else None), self.products
        return encoder

    def _new_encoder(self, seed: int) -> Encoder:
        if self._encoder is not None:
            _overwrite(self._encoder.model, self._new_stock(seed))
            return self._encoder
        encoder = self._fast_encoder(seed)
        self._encoder = encoder if self.recorder else None
        return encoder

    def _graphed_trainer(self, model: Model, method: Method) -> Trainer:
        key = type(method), repr(method.training_settings())
        trainer = self._kept.pop(key, None)
        if trainer and trainer.graphs and not trainer.graphs.obstacle:
            _overwrite(trainer.model.network, model.network)
        else:
            trainer = Trainer(model, method, self.recipe, self.recorder)
            trainer.optimiser.state = self._moments
        self._kept = dict([*self._kept.items(), (key, trainer)][-_METHODS_KEPT:])
        in_use = {weight for kept in self._kept.values() for weight in kept.parameters}
        for weight in self._moments.keys() - in_use:
            del self._moments[weight]
        for weight in trainer.parameters:
            for value in self._moments.get(weight, {}).values():
                value.zero_()
        return trainer


@torch.no_grad()
def _overwrite(target: nn.Module, source: nn.Module) -> None:
    for old, new in zip(*(chain(part.parameters(), part.buffers()) for part in (target, source)), strict=True):
        old.copy_(new)
