"""Names that plans, stored files and reports share."""

from typing import Literal

Test = Literal["crossed", "welch", "paired"]
BASELINE, MAJORITY, CLAIM_ONLY = "bert", "majority", "claim-only"
OWN = "own"  # the role of a method's own training, beside the names of those that it needs
