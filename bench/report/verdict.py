"""The verdict in words: one or two sentences, a table, a paragraph for a paper, and a CSV."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from statistics import median

from bench.judging.stats import FEWEST_SEEDS, Difference
from bench.judging.summary import Measure
from bench.judging.verdict import DISQUALIFIED, Outcome, Verdict
from bench.names import CLEAN
from bench.report import captions
from bench.report.records import Records
from bench.report.table import Cell, Table
from bench.report.tables import Column, captioned, interval, percent, points, table_entries
from bench.wording import counted, in_percent, listed

CSV_COLUMNS = ["method", "test_set", "gain", "cost", "lead", "verdict", "recommended"]
_CORRECTION = "Holm's correction over the methods, and for leads and AUROC over the test sets too"
_IN_THE_PAST = {
    Outcome.MAY_LEAD: "had a significantly higher score or AUROC, but a lead was not established",
    Outcome.RANKS: "had a significantly higher AUROC, but no significant lead",
    Outcome.THRESHOLD: "gained significantly, but not significantly more than a moved threshold",
    Outcome.BELOW_MAJORITY: "gained, but did no better than the majority class",
    Outcome.NO_GAIN: "showed no significant gain",
    Outcome.WORSE: "did significantly worse",
    Outcome.COLLAPSED: "collapsed to one label",
}


class VerdictText:
    def __init__(self, verdict: Verdict, name: Callable[[str], str] | None = None) -> None:
        """`name` says what to call a method. By default, its title."""
        self.verdict, self.summary, self.name = verdict, verdict.summary, name or verdict.summary.title
        self.baseline = self.name(self.summary.options.against)
        self.judged = [line for line in verdict.lines if line.is_judged]
        self.leading = [line for line in self.judged if line.outcome == Outcome.LEADS]
        self.shown = verdict.on((self.leading or self.judged)[0].target) if self.judged else []

    def sentences(self) -> list[str]:
        if not self.judged:
            return [self._why_no_verdict()]
        if recommended := self.verdict.recommended:
            each, where = "it" if len(recommended) == 1 else "each", _either(line.target for line in self.leading)
            advice = f"Use {self._names(recommended, 'or')}: on {where}, {each} gains more over {self.baseline}"
            return [f"{advice} than a moved threshold can.", self._price(recommended), *self._unjudged()]
        gains = [line for line in self.judged if line.gains_significantly]
        where = _either((line.target for line in self.judged), most=4)
        if not gains:
            reason = f"none is shown to be better than {self.baseline} on {where}"
        elif not any(line.lead for line in gains):
            reason = f"{self.baseline} has only answers, so no gain can be told from a moved threshold"
        elif all(line.outcome in DISQUALIFIED for line in gains):
            reason = "each that gains has collapsed to one label, or is no better than the majority class"
        else:
            reason = f"none is shown to gain more on {where} than a moved threshold"
        return [f"No method is recommended: {reason}.", *self._unjudged()]

    def table(self, *, intervals: bool = True) -> Table | None:
        """Make the table of the first target with a significant lead, or else of the first that was tested."""
        if not self.shown:
            return None
        verdict, target, inside = self.verdict, self.shown[0].target, self.verdict.inside
        columns: dict[str, dict[str, Cell]] = {"Gain": {}, "Cost": {}, "Lead": {}, "Verdict": {}}
        for line in self.shown:
            cost = inside.results.get(line.method) if inside else None
            figures = {
                "Gain": (line.gain, line.gains_significantly or line.outcome == Outcome.WORSE),
                "Cost": (verdict.cost(line.method), bool(cost and cost.is_significant)),
                "Lead": (line.lead, line.outcome == Outcome.LEADS),
            }
            for title, (difference, is_significant) in figures.items():
                has_room = intervals and title != "Cost"
                columns[title][line.method] = difference_cell(difference, is_significant, intervals=has_room)
            columns["Verdict"][line.method] = Cell(words=line.outcome)
        best_first = sorted(self.shown, key=lambda line: (list(Outcome).index(line.outcome), -line.gain.mean))
        shown = self.summary.showing({line.method: self.summary.title(line.method) for line in best_first})
        groups: dict[str, list[Column]] = {
            title: [column] for title, column in columns.items() if set(column.values()) != {Cell()}
        }
        entries = [replace(entry, seeds="") for entry in table_entries(shown.entries, groups)]
        sentences = [
            f"{captions.heading(self.summary.stored.protocol)}. Gain: points of {target.summary.metric_title} over the "
            f"baseline, {self.baseline}, on {target.test_set}.",
            f"Cost: points lost on {self._place(inside)}." if inside and "Cost" in groups else "",
            f"Lead: the gain over the baseline's best threshold{' that costs no more' * ('Cost' in groups)}."
            * ("Lead" in groups),
            "*: significant after Holm's correction, which for a lead covers all test sets.",
            "Brackets: uncorrected 95% intervals." * intervals,
        ]
        notes = [*self._notes(), *captions.mark_notes(shown, in_cells=False)]
        table = captioned(f"Verdict on {self._place(target)}", [""], entries, sentences, notes)
        return replace(table, prose=("Verdict",))

    def paragraph(self) -> str:
        """Report the table's findings for a paper."""
        if not self.shown:
            return ""
        target, judged = self.shown[0].target, [line for line in self.shown if line.is_judged]
        inside, seeds = (
            self.verdict.inside,
            captions.span({target.compared_seeds(line.method) for line in judged}, "seed"),
        )
        sentences = [
            f"On {captions.heading(self.summary.stored.protocol)}, we compared {counted(len(judged), 'method')} with "
            f"the baseline, {self.baseline}, in {target.summary.metric_title} on {target.test_set}, over {seeds}.",
        ]
        if any(line.lead for line in judged):
            bound = ", while at least as accurate in distribution" if inside else ""
            sentences.append(
                f"A method's lead was its gain over the best that the baseline reached by a moved threshold{bound}."
            )
        for line in (line for line in self.leading if line.target is target):
            cost = self.verdict.cost(line.method)
            sentences.append(
                f"{self.name(line.method)} gained {_in_words(line.gain, ' points', '95% interval ')}, with a "
                f"significant lead of {_in_words(line.lead or line.gain)}"
                + (f" and a cost of {_in_words(cost)} on {self._place(inside)}." if cost and inside else ".")
            )
        for outcome, words in _IN_THE_PAST.items():
            if methods := [line.method for line in judged if line.outcome == outcome]:
                sentences.append(f"{self._names(methods)} {words}.")
        if losses := self._losses(self.verdict.methods, "lost"):
            sentences.append(f"These losses were significant: {'; '.join(losses)}.")
        test = captions.TESTS[self.summary.options.test]
        return " ".join([*sentences, f"We used {test}, at the 5% level after {_CORRECTION}."])

    def records(self) -> Records:
        rows: list[tuple[object, ...]] = []
        for line in self.verdict.lines:
            figures = (
                found and in_percent(found.mean) for found in (line.gain, self.verdict.cost(line.method), line.lead)
            )
            is_recommended = line.method in self.verdict.recommended
            rows.append((line.method, line.target.title, *figures, str(line.outcome), is_recommended))
        return Records(CSV_COLUMNS, rows)

    def _why_no_verdict(self) -> str:
        verdict, options = self.verdict, self.summary.options
        if not self.summary.entry(options.against):
            if options.against in self.summary.stored.methods:
                return f"The baseline, {self.baseline}, has no {self.summary.metric_title}: use another --metric."
            if not self.summary.stored.protocol.encoder:
                return "There is no baseline to compare with: run bert, or name an import with report --against."
            return f"The baseline, {self.baseline}, has no results yet: finish the run, or choose one with --against."
        if not verdict.targets:
            return (
                "There is no verdict, as no test set here shows whether a shortcut is gone: add a challenge set with "
                "--also-test, or use --plant."
            )
        if not verdict.lines:
            where = _either(verdict.targets, most=4)
            return f"No method has results to compare with {self.baseline} on {where}: run or import some."
        if all(line.outcome == Outcome.FEW_SEEDS for line in verdict.lines):
            most = max(line.target.compared_seeds(line.method) for line in verdict.lines)
            is_imported = any(entry.method.imported for entry in self.summary.entries)
            fix = "run or import more" if is_imported else "run with --seeds 5"
            return f"A verdict takes {FEWEST_SEEDS} seeds, and these runs have {most}: {fix}."
        return " ".join(self._unjudged())

    def _unjudged(self) -> list[str]:
        """Name the methods that have no verdict on any target, by the reason on their first."""
        methods, seen = dict[str, list[str]](), {line.method for line in self.judged}
        for line in self.verdict.lines:
            if line.method not in seen:
                methods.setdefault(line.why_unjudged, []).append(line.method)
                seen.add(line.method)
        return [f"{self._names(names)} could not be judged, as {reason}." for reason, names in methods.items()]

    def _price(self, methods: list[str]) -> str:
        """Name all that speaks against the recommended methods."""
        verdict, inside, parts = self.verdict, self.verdict.inside, self._losses(methods, "loses")
        for method in methods:
            judged = [line.target for line in self.judged if line.method == method]
            unjudged = [target for target in verdict.targets if target not in judged]
            unjudged += [inside] if inside and not inside.is_tested(method) else []
            if where := _either(measure for measure in unjudged if measure not in verdict.losses(method)):
                parts.append(f"{self.name(method)} could not be judged on {where}")
            result = inside.results.get(method) if inside and inside.summary.options.against == CLEAN else None
            if result and result.is_significant and inside not in verdict.losses(method):
                parts.append(f"{self.name(method)} still uses the cue, as it beats {self.name(CLEAN)} where that helps")
        if self.summary.stored.collapses(self.summary.options.against):
            parts.append(f"{self.baseline} itself collapsed to one label, so a gain over it says little")
        if parts:
            return f"But {'; '.join(parts)}."
        unknown = "" if inside else ", but no test set shows the cost in distribution"
        return f"{'It has no' if len(methods) == 1 else 'None of them has a'} significant loss{unknown}."

    def _losses(self, methods: Iterable[str], verb: str) -> list[str]:
        """Hard sets count only against a recommendation."""
        found = []
        for method in methods:
            lost = (m for m in self.verdict.losses(method) if m.kind != "hard" or method in self.verdict.recommended)
            if parts := [f"{percent(-_gain(m, method))} on {self._place(m)}" for m in lost]:
                found.append(f"{self.name(method)} {verb} {listed(parts)}")
        return found

    def _notes(self) -> Iterator[str]:
        verdict, target = self.verdict, self.shown[0].target
        if others := [line for line in self.leading if line.target is not target]:
            leads = (
                f"{self.name(line.method)} {points((line.lead or line.gain).mean)} on {self._place(line.target)}"
                for line in others
            )
            yield f"Significant leads on other sets: {', '.join(leads)}."
        if losses := self._losses(verdict.methods, "loses"):
            yield f"Significant losses: {'; '.join(losses)}."
        if sizes := [size for line in self.shown if line.outcome == Outcome.NO_GAIN and (size := line.gain.detectable)]:
            yield f"A true gain under {percent(median(sizes))} points would often be missed."
        if target.kind == "neutral" and not self.summary.stored.protocol.planted:
            yield f"{target.test_set} tests only the shortcut that its bias model has found."

    def _place(self, measure: Measure) -> str:
        basis = measure.summary.options.against
        return place(measure) + ("" if basis == self.summary.options.against else f" against {self.name(basis)}")

    def _names(self, methods: Iterable[str], last: str = "and") -> str:
        return listed(list(map(self.name, methods)), last)


def place(measure: Measure) -> str:
    return f"the worst group of {measure.test_set}" if measure.metric == "worst_group" else measure.test_set


def difference_cell(difference: Difference | None, is_significant: bool, *, intervals: bool = True) -> Cell:
    if not difference:
        return Cell()
    return Cell(points(difference.mean), marks="*" * is_significant, words=interval(difference) * intervals)


def _either(measures: Iterable[Measure], most: int | None = None) -> str:
    """Worst groups come last, or the sets after them would read as groups too."""
    ordered = sorted(measures, key=lambda measure: measure.metric == "worst_group")
    return listed(list(dict.fromkeys(map(place, ordered))), "or", most)


def _gain(measure: Measure, method: str) -> float:
    return found.mean if (found := measure.results[method].difference) else 0


def _in_words(difference: Difference, unit: str = "", kind: str = "") -> str:
    ends = " to ".join(percent(end) for end in difference.interval or ())
    return f"{percent(difference.mean)}{unit}{ends and f' ({kind}{ends})'}".replace("-", "\N{MINUS SIGN}")
