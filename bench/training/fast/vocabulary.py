"""Train only the word embeddings that the training rows use.

The others never get a gradient, so AdamW without weight decay would leave them as they are. For a small encoder they
are most of the weights, and passing over them is most of the optimiser's time.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding


class _UsedRows(nn.Module):
    def __init__(self, table: nn.Embedding, used: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(table.weight.detach()[used])
        self.row_of = torch.full((table.num_embeddings,), -1).index_copy(0, used, torch.arange(len(used)))
        frozen = -1 if table.padding_idx is None else int(self.row_of[table.padding_idx])
        self.padding_row = frozen if frozen >= 0 else None

    def forward(self, ids: Tensor) -> Tensor:
        return embedding(self.row_of[ids], self.weight, self.padding_row)


@contextmanager
def narrowed_vocabulary(model: Any, used: Tensor) -> Iterator[None]:
    """Meanwhile `model` knows the token ids in `used` only."""
    table = model.get_input_embeddings()
    model.set_input_embeddings(rows := _UsedRows(table, used))
    try:
        yield
    finally:
        table.weight.detach()[used] = rows.weight.detach()
        model.set_input_embeddings(table)
