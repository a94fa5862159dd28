"""Names that plans, stored files and reports share."""

from typing import Literal

Test = Literal["crossed", "welch", "paired"]
Metric = Literal["accuracy", "balanced_accuracy", "macro_f1", "auroc", "matched_accuracy", "worst_group"]
BASELINE, MAJORITY, CLAIM_ONLY, PRIOR_SHIFT = "bert", "majority", "claim-only", "prior-shift"
CLEAN = "clean"  # the baseline, trained without a planted cue
OWN = "own"  # the role of a method's own training, beside the names of those that it needs
