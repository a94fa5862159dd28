"""Short trainings without dropout, through the same objects that a worker uses."""

from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import torch

from bench.models.tokens import TokenCache
from bench.training.fast.encoder import inspect_encoder
from bench.training.fast.path import FastPath
from bench.training.path import PlainPath
from methods import TrainingSet, hooks
from methods.pretrained.checkpoints import find_checkpoint
from tasks.recipe import Recipe
from tests.support import town_rows

ROWS, SIZE, EPOCHS, STEPS = town_rows(37), 8, 2, 10
LOG_BIAS = np.linspace(-2, 0, 74).reshape(37, 2)
COLUMNS = {"log_bias": LOG_BIAS, "biased_losses": -LOG_BIAS, "row": np.arange(37), "group": np.arange(37) % 3}
DATA = TrainingSet(ROWS, columns=COLUMNS)
RECIPE = Recipe(lr=1e-3, max_length=32)


def path_of(folder, recipe=RECIPE, *, packed=True, device="cpu", recorder=None, steps=STEPS, bf16=False):
    torch.set_num_threads(1)  # as a worker does
    checkpoint = find_checkpoint(str(folder))
    packing = inspect_encoder(checkpoint, recipe.max_length).packing
    tokens = TokenCache(checkpoint.tokenizer(), recipe.max_length, "claim")
    plain = PlainPath(checkpoint, recipe, 2, tokens, torch.device(device))
    if not packed:
        return plain
    path = FastPath(plain, packing, steps, bf16=bf16)
    path.recorder = recorder or path.recorder
    return path


@contextmanager
def started(path, method, seed=1, data=DATA):
    with path.started(method, seed, data) as (loop, batcher):
        for module in loop.model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.0
        loop.set_state(hooks.initial_state(method, data, EPOCHS))
        batches = list(batcher.training(data, SIZE, EPOCHS, seed))

        def fit():
            return loop.fit(batches, len(batches), lambda share: None).tolist()

        yield SimpleNamespace(model=loop.model, loop=loop, batcher=batcher, batches=batches, fit=fit)


def fit(path, method, seed=1, data=DATA):
    with started(path, method, seed, data) as ours:
        return ours.fit()
