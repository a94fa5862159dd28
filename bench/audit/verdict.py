"""What an audit comes to, and what to run next."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bench.audit import Audit
from bench.audit.probes import FEWEST_TEXTS

_FEWEST_ROWS = 100
_LARGEST_UNSEEN_GAIN = 10  # points that may lie within the interval for "none found"


@dataclass(frozen=True)
class Conclusion:
    verdict: Literal["shortcut", "none found", "too little data"]
    explanation: str
    next_command: str


def judge(audit: Audit, task: str, flags: Sequence[str]) -> Conclusion:
    """`task` and `flags` name the data as the user did."""

    def run(methods: str) -> str:
        return "python -m bench run " + shlex.join(["--task", task, *flags, "--methods", methods])

    if audit.shortcuts:
        findings = " ".join(
            f"A model that reads only the {side} is right {probe.accuracy:.1f}% of the time, "
            f"{probe.gain:.1f} points above always giving the commonest label."
            for side, probe in audit.shortcuts.items()
        )
        advice = "A model trained on these rows can lean on that. Compare the debiasing methods on them."
        return Conclusion("shortcut", f"{findings} {advice}", run("all"))
    measured = {side: probe for side, probe in audit.probes.items() if probe}
    unseen = max([0, *(probe.gain_interval[1] for probe in measured.values())])
    if audit.rows_used < _FEWEST_ROWS or not audit.claim_only:
        lack = f"The audit needs {_FEWEST_ROWS} rows and {FEWEST_TEXTS} different claims."
    elif unseen > _LARGEST_UNSEEN_GAIN:
        lack = f"No shortcut shows, but one of up to {unseen:.1f} points could go unseen."
    else:
        sides = " or only the ".join(measured)
        explanation = (
            f"A model that reads only the {sides} is not clearly better than always giving the commonest label "
            f"(at most {unseen:.1f} points). It sees words and word pairs, and an encoder may find more. "
            "The baseline's table has a claim-only encoder."
        )
        return Conclusion("none found", explanation, run("bert"))
    again = "python -m bench audit " + shlex.join([task, *flags])
    return Conclusion("too little data", f"{lack} Add rows, and audit again.", again)
