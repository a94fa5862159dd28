"""Short trainings without dropout, through the same objects that a worker uses."""

from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import torch

from bench.training.encoder import inspect_encoder
from bench.training.tokens import TokenCache
from bench.training.trainers import Trainers
from methods import TrainingSet
from tasks.checkpoints import find_checkpoint
from tasks.spec import Recipe
from tests.support import town_rows

ROWS, SIZE, EPOCHS, STEPS = town_rows(37), 8, 2, 10
DATA = TrainingSet(ROWS, columns={"log_bias": np.linspace(-2, 0, 74).reshape(37, 2)})
RECIPE = Recipe(lr=1e-3, max_length=32)


class StandInRecorder:
    """Acts as a CUDA graph does: capturing computes nothing, and a replay reads the tensors that were captured."""

    def __init__(self):
        self.captures = 0

    def warm_up(self, work):
        work()

    def capture(self, work):
        self.captures += 1
        return work


def trainers_of(folder, recipe=RECIPE, *, packed=True, device="cpu", recorder=None, steps=STEPS, bf16=False):
    torch.set_num_threads(1)  # as a worker does
    checkpoint = find_checkpoint(str(folder))
    packing = inspect_encoder(checkpoint, recipe.max_length).packing if packed else None
    tokens = TokenCache(checkpoint.tokenizer(), recipe.max_length, "claim")
    trainers = Trainers(checkpoint, packing, recipe, 2, tokens, steps, torch.device(device), bf16)
    trainers.recorder = recorder or trainers.recorder
    return trainers


@contextmanager
def started(trainers, method, seed=1, data=DATA):
    with trainers.started(method, seed, data) as (trainer, batcher):
        for module in trainer.model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.0
        batches = list(batcher.training(data, SIZE, EPOCHS, seed))

        def fit():
            return trainer.fit(batches, len(batches), lambda share: None).tolist()

        yield SimpleNamespace(model=trainer.model, trainer=trainer, batcher=batcher, batches=batches, fit=fit)


def fit(trainers, method, seed=1, data=DATA):
    with started(trainers, method, seed, data) as ours:
        return ours.fit()
