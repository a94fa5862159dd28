"""Names that plans, stored files and reports share."""

from typing import Any, Literal

from tasks import spec

SetKind = spec.SetKind  # of a test set: usual, challenge, neutral or hard
Test = Literal["crossed", "welch", "paired"]
Metric = Literal["accuracy", "balanced_accuracy", "macro_f1", "auroc", "matched_accuracy", "worst_group"]
BASELINE, MAJORITY, CLAIM_ONLY, PRIOR_SHIFT = "bert", "majority", "claim-only", "prior-shift"
CLEAN = "clean"  # the baseline, trained without a planted cue
FINE_TUNED = "fine-tuned"  # a model that keeps its head, trained further without debiasing
PUBLISHED_HARD_SET = "snli_1.0_test_hard"  # known by its file, since any task may add it under any name
# Recipe terms that came after the first release. At these values they are no part of a key.
DEFAULT_TERMS: dict[str, Any] = {"lora": None, "select": "last-epoch", "bias_head": "pooled", "claim_length": 64}
DEFAULT_TERMS |= {"warmup": 0, "weight_decay": 0, "head": "new"}
SCORED = "scored"  # the stage of a finished model, which is no training
OWN = "own"  # the role of a method's own training, beside the names of those that it needs
