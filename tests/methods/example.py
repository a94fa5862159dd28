"""The worked example behind the methods' reference values."""

import pytest
import torch

from methods import Batch

PAIR_LOGITS, CLAIM_LOGITS, EVIDENCE_LOGITS = (1, 0.5, -1), (2, 0, -1), (0.2, -0.1, 0)
GOLD = Batch(torch.tensor([0]))


def logits(*rows):
    return torch.tensor(rows, dtype=torch.float64, requires_grad=True)


def example_heads():
    return {"pair": logits(PAIR_LOGITS), "claim": logits(CLAIM_LOGITS), "evidence": logits(EVIDENCE_LOGITS)}


def close(expected):
    return pytest.approx(expected, abs=1e-6)
