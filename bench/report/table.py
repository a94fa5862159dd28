"""What a table says, before any format says it: cells, ranks, marks and the caption."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bench.report.summary import MAJORITY, Result, RowSummary, Summary
from bench.store.scores import Protocol
from bench.wording import counted

_LEVELS = (0.05, 0.01, 0.001)
ONE_CLASS_MARK = "†"
Rank = Literal["best", "second"]


@dataclass(frozen=True)
class Cell:
    mean: str
    std: str
    rank: Rank | None
    delta: str
    stars: str
    one_class: bool

    @property
    def after_mean(self) -> str:
        """The deviation and the one-class mark, as plain text."""
        return (f" ± {self.std}" if self.std else "") + ONE_CLASS_MARK * self.one_class


@dataclass(frozen=True)
class TableRow:
    name: str
    title: str
    seeds: str
    is_reference: bool
    cells: dict[str, Cell]  # by test set


@dataclass(frozen=True)
class Table:
    heading: str
    test_sets: list[str]
    rows: list[TableRow]
    caption: str

    def panels(self, most_sets: int) -> list[list[str]]:
        """The test sets in groups of even size, for a page or screen too narrow for all."""
        count = -(-len(self.test_sets) // most_sets)
        size = -(-len(self.test_sets) // count)
        return [self.test_sets[start : start + size] for start in range(0, len(self.test_sets), size)]


def build_table(summary: Summary) -> Table:
    ranks = {name: _ranks(summary.rows, name) for name in summary.set_sizes}
    rows = [
        TableRow(
            row.name,
            row.title,
            "" if row.name == MAJORITY else str(len(row.seeds)),
            row.is_reference,
            {name: _cell(result, {} if row.is_reference else ranks[name]) for name, result in row.results.items()},
        )
        for row in summary.rows
    ]
    heading = summary.protocol.title + (" (synthetic data)" if summary.protocol.synthetic else "")
    return Table(heading, list(summary.set_sizes), rows, _caption(heading, summary))


def describe_training(protocol: Protocol) -> str:
    terms = protocol.terms
    head_rate = f" (heads {terms['head_lr']:g})" if terms["head_lr"] != terms["lr"] else ""
    return (
        f"{protocol.encoder}, {counted(terms['epochs'], 'epoch')}, learning rate {terms['lr']:g}{head_rate}, "
        f"batch {terms['batch_size']}, {terms['max_length']} tokens"
    )


def _percent(share: float) -> str:
    return f"{100 * share:.1f}"


def _ranks(rows: Sequence[RowSummary], test_set: str) -> dict[str, Rank]:
    """By the figure shown, so that rows which look equal are treated equally."""
    shown = {_percent(row.results[test_set].mean) for row in rows if not row.is_reference}
    ranks: tuple[Rank, ...] = ("best", "second")
    return dict(zip(sorted(shown, key=float, reverse=True), ranks, strict=False))


def _cell(result: Result, ranks: dict[str, Rank]) -> Cell:
    return Cell(
        mean=_percent(result.mean),
        std="" if result.std is None else _percent(result.std),
        rank=ranks.get(_percent(result.mean)),
        delta=f"{100 * result.difference.mean:+z.1f}" if result.difference else "",
        stars="" if result.p_holm is None else "*" * sum(result.p_holm < level for level in _LEVELS),
        one_class=result.one_class_runs > 0,
    )


def _caption(heading: str, summary: Summary) -> str:
    protocol = summary.protocol
    sampled = f" sampled from {protocol.available_train_rows:,}" * (protocol.train_rows < protocol.available_train_rows)
    test_sets = ", ".join(
        f"{name} {size:,} ({protocol.test_sets[name]['origin']})" for name, size in summary.set_sizes.items()
    )
    seed_counts = sorted({len(row.seeds) for row in summary.rows if row.name != MAJORITY}) or [0]
    seeds = f"{seed_counts[0]} to " * (len(seed_counts) > 1) + counted(seed_counts[-1], "seed")
    sentences = [
        f"{heading}, {len(protocol.labels)} labels: accuracy in percent, "
        + (f"mean ± sample standard deviation over {seeds} (n)." if seed_counts[-1] > 1 else f"from {seeds}."),
        f"Trained on {protocol.train_rows:,} rows{sampled} ({protocol.train_origin})",
        f"with {describe_training(protocol)}.",
        f"Test rows: {test_sets}.",
        "Best method in bold, runner-up underlined.",
        "Δ is the difference from the baseline (BERT) on the seeds that both have.",
    ]
    if summary.tested_methods:
        levels = ", ".join(f"{'*' * count} p < {level}" for count, level in enumerate(_LEVELS, 1))
        sentences.append(
            "Marks come from a two-sided t test that crosses seeds with clusters of test rows, with Holm's correction "
            f"over {counted(summary.tested_methods, 'method')} in each test set: {levels}."
        )
    else:
        sentences.append("Nothing is tested for significance: that takes a method and the baseline with two seeds.")
    if any(result.one_class_runs for row in summary.rows for result in row.results.values()):
        sentences.append(f"{ONE_CLASS_MARK} A run predicted one class for every row; it stays in the mean.")
    return " ".join(sentences)
