"""How strongly a phrase goes with a label (Schuster et al. 2019). ReW and the audit rank phrases by it."""

import math


def lmi(together: int, phrase: int, label: int, total: int) -> float:
    """Local mutual information of a phrase and a label, from counts of occurrences."""
    return together / total * math.log((together / phrase) / (label / total))
