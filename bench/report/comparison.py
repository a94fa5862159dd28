"""Two methods head to head."""

from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

from bench.judging.results import Results
from bench.judging.stats import FEWEST_SEEDS
from bench.names import Test
from bench.report import captions
from bench.report.cases import flipped_rows
from bench.report.tables import interval, percent, points
from bench.store.spreadsheets import render_rows
from bench.store.texts import stored_texts
from bench.wording import shortened
from tasks.errors import InputError

_LONGEST_TEXT = 300


class Flip(NamedTuple):
    test_set: str
    id: str
    gold: str
    a_right: str  # on how many of its seeds
    b_right: str
    claim: str
    evidence: str


class Comparison:
    def __init__(self, stored: Results, a: str, b: str, test: Test) -> None:
        stored.require(a)
        stored.require(b)
        if a == b:
            raise InputError(f"Name two different methods, not {a} twice.")
        self.stored, self.a, self.b, self.test = stored, a, b, test
        self.sides = {name: sides for name in stored.sets if (sides := stored.sides(a, b, name, test))}
        if not self.sides:
            raise InputError(f"{a} and {b} have no seed in common on any test set.")

    def show(self, console: Console, examples: int) -> None:
        console.print(f"{self.a} (A) against {self.b} (B) on {captions.heading(self.stored.protocol)}", style="bold")
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        table.add_column("test set", overflow="fold")
        for header in ("seeds", "A", "B", "A - B", "95% interval", "p", "detectable"):
            table.add_column(header, justify="right", no_wrap=True)
        for test_set in self.sides:
            table.add_row(test_set, *self._figures(test_set))
        console.print(table, soft_wrap=False)
        console.print(self._caption(), soft_wrap=False)
        console.print("\nA row flips if the two differ on it in more than half of the seeds.")
        if examples and not any(stored_texts(self.stored.sets[name]) for name in self.sides):
            console.print("The rows' texts are not in this machine's cache. Repeating the run command puts them there.")
        for test_set in self.sides:
            self._show_flips(test_set, console, examples)

    def flips_as_csv(self) -> str:
        flips = (flip for test_set in self.sides for side in self._flips(test_set) for flip in side)
        columns = [*Flip._fields[:-2], *self.stored.protocol.text_columns]
        return render_rows(".csv", columns, (flip[: len(columns)] for flip in flips))

    def _figures(self, test_set: str) -> list[str]:
        ours, theirs = self.sides[test_set]
        figures = [str(len(ours)) + (f", {len(theirs)}" if len(ours) != len(theirs) else "")]
        figures += [percent(ours.mean()), percent(theirs.mean())]
        if difference := self.stored.difference(self.a, self.b, test_set, self.test):
            p = "" if difference.p is None else f"{difference.p:.2g}"
            figures += [points(difference.mean), interval(difference), p, percent(difference.detectable)]
        return figures

    def _caption(self) -> str:
        paired = self.stored.is_paired(self.a, self.b, self.test)
        test: Test = "welch" if self.test == "paired" and not paired else self.test
        sentences = [
            f"Accuracy in percent, on {'the seeds that both have' if paired else 'all seeds of each, unpaired'}.",
            captions.coarse_scoring(self.stored, self.sides),
            f"p comes from {captions.TESTS[test]}. It is not corrected for other comparisons.",
            "Detectable is the smallest true difference, in points, that so many test rows and seeds would show four "
            "times in five at the 5% level.",
        ]
        if (seeds := min(len(side) for sides in self.sides.values() for side in sides)) < FEWEST_SEEDS:
            sentences.append(captions.TOO_FEW_SEEDS if seeds > 1 else "One seed gives no test.")
        for name in (self.a, self.b):
            if seen := [test_set for test_set in self.sides if self.stored.has_seen(name, test_set)]:
                sentences.append(f"{name} has seen the test data of {', '.join(seen)}, so that is not tested.")
        if unlike := self.stored.why_unlike(self.a, self.b):
            sentences.append(f"Nothing is tested, as {unlike}.")
        return " ".join(filter(None, sentences))

    def _show_flips(self, test_set: str, console: Console, examples: int) -> None:
        gained, lost = self._flips(test_set)
        rows = len(self.stored.sets[test_set].gold)
        console.print(f"\n{test_set}: of {rows:,} rows, A gains {len(gained):,} and loses {len(lost):,}.", style="bold")
        for word, flips in (("gained", gained), ("lost", lost)):
            for flip in flips[:examples]:
                seeds = f"A is right on {flip.a_right} seeds, B on {flip.b_right}"
                console.print(f"  {word} id {shortened(flip.id, _LONGEST_TEXT)}, {flip.gold}: {seeds}")
                for role, text in zip(self.stored.protocol.text_columns, (flip.claim, flip.evidence), strict=False):
                    if text:
                        console.print(f"    {role}: {shortened(text, _LONGEST_TEXT)}")

    def _flips(self, test_set: str) -> list[list[Flip]]:
        """The rows that A gains, then those that it loses. Their texts are blank unless the cache has them."""
        gold, (ours, theirs) = self.stored.sets[test_set], self.sides[test_set]
        texts, labels = stored_texts(gold), self.stored.labels(test_set)

        def flip(row: int) -> Flip:
            a_right, b_right = (f"{side[:, row].sum():.0f} of {len(side)}" for side in (ours, theirs))
            claim, evidence = texts[row] if texts else ("", "")
            return Flip(test_set, gold.ids[row], labels[gold.gold[row]], a_right, b_right, claim, evidence)

        return [list(map(flip, rows)) for rows in flipped_rows(ours, theirs)]
