"""The plain path: the stock encoder on padded rows in fp32, under the plain loop."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from bench.models.architectures import ARCHITECTURES
from bench.models.batches import Batcher
from bench.models.bias_heads import heads_of
from bench.models.encoder import Encoder, load_model
from bench.models.lora import add_adapters
from bench.models.model import Model
from bench.models.tokens import TokenCache
from bench.planning.stages import Schedule
from bench.training.loop import Loop
from methods import Head, Method, TrainingSet
from methods.pretrained.checkpoints import Checkpoint
from tasks.recipe import Recipe


class PlainPath:
    def __init__(
        self, checkpoint: Checkpoint, recipe: Recipe, classes: int, tokens: TokenCache, device: torch.device
    ) -> None:
        self.checkpoint, self.recipe, self.classes, self.tokens = checkpoint, recipe, classes, tokens
        self.device, self.architecture = device, ARCHITECTURES[recipe.architecture]
        self._stock: Any = None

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
        """A loop with a new model, and the maker of its batches. The model can still predict afterwards.

        It starts from the `weights` of an earlier training, if given. The `schedule` is the recipe's by default.
        """
        model = Model(Encoder(self._pretrained(seed)), self.heads(method), self.classes, seed, self.device)
        if weights is not None:
            model.load_weights(weights, strict=False)
        yield Loop(model, method, schedule or Schedule.of(self.recipe)), Batcher(self.tokens, model.views, packed=False)

    def heads(self, method: Method) -> dict[str, Head]:
        return heads_of(method, self.recipe.architecture, self.recipe.bias_head)

    def record(self, loop: Loop) -> dict[str, Any]:
        """How a training that has ended was computed. Its notes say where it fell back to something slower."""
        notes = []
        if self.device.type == "cpu" and torch.backends.mps.is_available():
            notes.append("An Apple GPU is not supported, so training runs on the CPU.")
        return {"path": "plain", "precision": "fp32", "packed": False, "cuda_graphs": False, "notes": notes}

    def _pretrained(self, seed: int) -> Any:
        """A copy of the encoder, which is loaded only once, with new adapters if the recipe asks for them."""
        torch.manual_seed(seed)  # before loading, for an encoder whose pooler was not pretrained
        stock = self._stock
        if stock is None:
            before = torch.get_rng_state()
            stock = load_model(self.checkpoint)
            if torch.equal(before, torch.get_rng_state()):  # otherwise some weights were drawn, and depend on the seed
                self._stock = stock
        model = copy.deepcopy(stock)
        if self.recipe.lora:
            add_adapters(model, self.recipe.lora)
        return model
