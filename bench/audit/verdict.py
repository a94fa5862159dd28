"""What an audit comes to, and what to run next."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from bench.audit import Audit, Examined
from bench.audit.probes import FEWEST_TEXTS, GRADES, SLIGHT, STRONG, Grade
from bench.audit.suggestion import suggest
from bench.names import BASELINE

_FEWEST_ROWS = 100
# One changes the training, and one the prediction. Each further method costs time, and makes a verdict harder to reach.
_METHODS, _GROUP_METHOD = ("poe", "clever"), "group-dro"
_READS = {
    "claim": "only the claim",
    "evidence": "only the evidence",
    "words": "the words of both texts, without comparing them,",
    "overlap": "only the two texts' word overlap and lengths",
}
_ADVICE = {
    "strong": "A model trained on these rows is likely to learn the shortcut. Compare the debiasing methods on them.",
    "slight": "The effect is small, so debiasing may cost more than it gains. A run can tell.",
}


@dataclass(frozen=True)
class Conclusion:
    verdict: Literal["shortcut", "none found", "too little data", "cannot tell"]
    explanation: str
    next_command: str
    grade: Grade | None = None
    bias: Sequence[str] = ()  # the bias models that the command names
    next_seconds: float | None = None  # the estimated time of a run
    on_next: str = ""  # that in words, after any warning


def judge(audit: Audit, examined: Examined, task: str, flags: Sequence[str]) -> Conclusion:
    """`task` and `flags` name the data as the user did."""

    def conclusion(verdict: Literal["shortcut", "none found", "cannot tell"], sentences: Sequence[str]) -> Conclusion:
        offered = [*_METHODS, *[_GROUP_METHOD] * ("attribute" in audit.shortcuts)] if bias else []
        methods = [name for name in offered if name not in examined.task.skip_methods] or [BASELINE]
        run = suggest(examined, methods, bias)
        choices = [*(["--bias", ",".join(bias)] if bias else []), "--methods", ",".join(methods), *run.flags]
        command = "python -m bench run " + shlex.join(["--task", task, *flags, *choices])
        on_next = f"{run.warning if bias else ''} {run.time}".strip()
        graded = grade if audit.grades else None
        return Conclusion(verdict, " ".join(sentences), command, graded, bias, round(run.seconds), on_next)

    grade = max(audit.grades.values(), key=GRADES.index, default=GRADES[0])
    bias = _strongest(audit, grade) if grade != "none" else []
    if bias:
        findings = [*(_finding(audit, name) for name in bias), *_on_other_models(audit, bias), *_on_words(audit)]
        return conclusion("shortcut", [*findings, _ADVICE[grade]])
    if lack := _lack_of_data(audit):
        again = "python -m bench audit " + shlex.join([task, *flags])
        return Conclusion("too little data", f"{lack} Add rows, and audit again.", again)
    if not audit.grades:
        hint = "Look among its phrases for any that should not decide the label, or name a column with --attribute."
        return conclusion("cannot tell", [*_on_words(audit), hint])
    nothing = f"No bias model shows a shortcut (tried: {', '.join(audit.grades)}). An encoder may find more."
    return conclusion("none found", [nothing, *_on_words(audit)])


def _strongest(audit: Audit, grade: Grade) -> list[str]:
    """`words` sees all that either side does, so it counts only where it finds more."""
    names = [name for name, own in audit.grades.items() if own == grade]
    sides = [audit.shortcuts[name].strength for name in ("claim", "evidence") if name in names]
    if "words" in names and sides and audit.shortcuts["words"].strength < max(sides) + SLIGHT:
        names.remove("words")
    return names


def _finding(audit: Audit, name: str) -> str:
    if name == "attribute" and audit.attribute:
        value = audit.attribute.values[0]
        return (
            f"Where {audit.attribute.name} is {value.value!r} ({sum(value.groups.values()):,} rows), "
            f"{value.share:.1f}% of the labels are {value.label}, against {value.overall_share:.1f}% in all rows."
        )
    probe = audit.shortcuts[name]
    return (
        f"A model that reads {_READS[name]} has a balanced accuracy of {probe.balanced_accuracy:.1f}%, "
        f"where guessing has {probe.chance:.1f}%."
    )


def _on_other_models(audit: Audit, bias: Sequence[str]) -> Iterator[str]:
    if "overlap" in bias:
        yield "Shared words can also be real evidence: only test rows where they mislead can show harm."
    if clear := [name for name, grade in audit.grades.items() if grade == "none"]:
        yield f"There is no {' and no '.join(f'{name}-only' for name in clear)} shortcut."


def _on_words(audit: Audit) -> Iterator[str]:
    if audit.single_text and (probe := audit.probes["words"]):
        yield (
            f"A bag of words is right {probe.accuracy:.1f}% of the time. With single texts that alone is no sign of a "
            "shortcut, since the words may be the real reason for the label."
        )


def _lack_of_data(audit: Audit) -> str:
    if audit.rows_used < _FEWEST_ROWS or not audit.probes["words" if audit.single_text else "claim"]:
        texts = "texts" if audit.single_text else "claims"
        return f"The audit needs {_FEWEST_ROWS} rows and {FEWEST_TEXTS} different {texts}."
    unseen = max((probe.strength_interval[1] for probe in audit.probes.values() if probe and probe.grade), default=0)
    return "No shortcut shows, but a strong one could go unseen among so few rows." if unseen > STRONG else ""
