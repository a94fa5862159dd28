"""How large an effect is. Strength is the share of the way from guessing to always being right, in percent."""

from typing import Literal

from bench.wording import in_percent

Grade = Literal["none", "slight", "strong"]
GRADES: tuple[Grade, ...] = ("none", "slight", "strong")
SLIGHT, STRONG = 5, 20  # of two labels: a balanced accuracy of 52.5 and of 60


def strength(right: float, by_guessing: float) -> float:
    return in_percent((right - by_guessing) / (1 - by_guessing))


def grade(measured: float, at_least: float) -> Grade:
    """`at_least` is a lower bound of the strength. It only keeps chance from counting."""
    if measured < SLIGHT or at_least <= 0:
        return "none"
    return "strong" if measured >= STRONG else "slight"
