"""What a planted cue costs the baseline and what each method recovers: in sentences, tables and a CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench.judging.recovery import MISLEADING_SETS, AtStrength, Recovery, by_strength, is_beyond_doubt
from bench.judging.stats import Difference
from bench.judging.summary import Summary
from bench.names import BASELINE, CLEAN
from bench.report import captions
from bench.report.records import Records
from bench.report.table import Cell, Section, Table, TableRow
from bench.report.tables import Column, captioned, cell_marks, percent, table_entries
from bench.wording import in_percent
from tasks.planted import ALIGNED, NEUTRAL, REVERSED

_CSV_COLUMNS = ["method", "strength", "test_set", "n_seeds", "lost", "recovered", "ci_low", "ci_high"]
_MOST_NAMED, _ENOUGH_SEEDS = 3, 5
_MINUS = "\N{MINUS SIGN}"
_NO_SHARE = "Where the interval of the points lost reaches 0, nothing is shown to be lost, and no share is given."


def recovery_section(summary: Summary) -> Section | None:
    if not (strengths := by_strength(summary.stored)):
        return None
    csv = Records(_CSV_COLUMNS, list(_csv_rows(strengths))).as_csv()
    own = [at for at in strengths if at.strength == summary.stored.protocol.planted["strength"]]
    finding = " ".join(sentence for at in own for sentence in (_fall(at), _recovered(at)) if sentence)
    tables = [*map(_table, own), *([_table_by_strength(strengths)] if len(strengths) > len(own) else [])]
    return Section("Planted shortcut", tables, csv, ["recovery"], finding, leads=True)


def _fall(at: AtStrength) -> str:
    def score(method: str, test_set: str) -> str:
        result = at.summary.result(method, test_set)
        return percent(result.mean if result else None)

    return (
        f"The cue agrees with the label in {100 * at.strength:g}% of the training rows. "
        f"{at.summary.stored.title(BASELINE)} then scores {score(BASELINE, ALIGNED)} where the cue is aligned, "
        f"{score(BASELINE, NEUTRAL)} where it is neutral and {score(BASELINE, REVERSED)} where it is reversed. "
        f"Trained with no cue, it scores {score(CLEAN, ALIGNED)} on aligned and {score(CLEAN, REVERSED)} on reversed."
    )


def _recovered(at: AtStrength) -> str:
    if not is_beyond_doubt(lost := at.lost[REVERSED]):
        return "No loss is beyond doubt on reversed, so there is no share to recover: add seeds, or raise --plant."
    methods = [row for row in at.rows if not row.is_reference and (row.name, REVERSED) in at.recovered]
    ranked = [row for row in methods if not (row.results[REVERSED].has_seen or row.has_collapsed)]
    shares = [(row, at.recovered[row.name, REVERSED]) for row in ranked]
    if not (named := sorted(shares, key=lambda pair: -pair[1].share)[:_MOST_NAMED]):
        return ""
    parts = [f"{row.method.title} recovers {_whole(one.share)}% {_interval(one)}".strip() for row, one in named]
    sentence = f"Of the {percent(lost.mean)} points lost on reversed, {', '.join(parts)}"
    if len(shares) > len(named):
        sentence += f" (the largest of {len(shares)} shares)"
    if any(one.interval for _, one in named):
        return f"{sentence}. Brackets hold 95% intervals."
    return f"{sentence}. This is not tested: add seeds for intervals."


def _table(at: AtStrength) -> Table:
    def intervals(test_set: str) -> Column:
        return {method: Cell(_interval(share)) for (method, name), share in at.recovered.items() if name == test_set}

    rows = table_entries(at.rows, {name: [_shares(at, name), intervals(name)] for name in at.lost})
    lost = {name: [_points(one), Cell(_interval(one, digits=1))] for name, one in at.lost.items()}
    rows.append(TableRow("points lost", "Points lost", lost, kind="footer"))
    baseline, clean = map(at.summary.stored.title, (BASELINE, CLEAN))
    sentences = [
        "Share of the lost accuracy that each method recovers, in percent: "
        f"(method {_MINUS} {baseline}) / ({clean} {_MINUS} {baseline}).",
        f"0 is {baseline} trained with the cue, and 100 is {baseline} trained without it.",
        f"The cue agrees with the label in {100 * at.strength:g}% of the training rows.",
    ]
    notes = [*_notes(at), *captions.mark_notes(at.summary)]
    return captioned("Lost accuracy recovered", ["Share", "95% interval"], rows, sentences, notes)


def _notes(at: AtStrength) -> Iterator[str]:
    shares = at.recovered.values()
    if any(one.share > 1 for one in shares):
        yield "A method can pass 100 on reversed by answering against the cue. It then falls below clean on aligned."
    if seeds := [one.seeds for one in shares if one.interval]:
        yield "Intervals count the noise of seeds and of test rows, and are not corrected for the number of methods."
        if min(seeds) < _ENOUGH_SEEDS:
            yield f"With fewer than {_ENOUGH_SEEDS} seeds, they are somewhat too narrow."
    if any(one.seeds == 1 for one in shares):
        yield "With one seed, a share has no interval, and that of the points lost counts the test rows alone."
    if not all(map(is_beyond_doubt, at.lost.values())):
        yield _NO_SHARE


def _table_by_strength(strengths: Sequence[AtStrength]) -> Table:
    """Without seeds and intervals, which each strength has of its own."""
    methods = {row.name: row for at in reversed(strengths) for row in at.rows}
    shares = {name: [_shares(at, name) for at in strengths] for name in MISLEADING_SETS}
    rows = table_entries(sorted(methods.values(), key=lambda row: not row.is_reference), shares)
    lost = {name: [_points(at.lost[name]) for at in strengths] for name in MISLEADING_SETS}
    rows = [*(replace(row, seeds="") for row in rows), TableRow("points lost", "Points lost", lost, kind="footer")]
    caption = (
        "Share of the lost accuracy that each method recovers, in percent, by the share of the training rows in which "
        "the cue agrees with the label. recovery.csv has the seeds and the intervals."
    )
    notes = [note for at in strengths for note in captions.mark_notes(at.summary)]
    notes += [f"At {at.strength:g}: {note}" for at in strengths for note in captions.left_out_notes(at.summary.stored)]
    notes += [_NO_SHARE for at in strengths if not all(map(is_beyond_doubt, at.lost.values()))]
    columns = [f"{at.strength:g}" for at in strengths]
    table = captioned("Recovery by the cue's strength", columns, rows, [caption], dict.fromkeys(notes))
    return replace(table, columns_are_parts=True, compact=True)


def _shares(at: AtStrength, test_set: str) -> Column:
    return {
        row.name: Cell(_whole(recovered.share), marks=cell_marks(row, row.results[test_set]))
        for row in at.rows
        if (recovered := at.recovered.get((row.name, test_set)))
    }


def _points(lost: Difference) -> Cell:
    return Cell(f"{in_percent(lost.mean):z.1f}")


def _interval(of: Recovery | Difference, digits: int = 0) -> str:
    ends = ", ".join(f"{in_percent(end):z.{digits}f}" for end in of.interval or ())
    return ends and f"[{ends}]".replace("-", _MINUS)


def _whole(share: float) -> str:
    return f"{in_percent(share):z.0f}"


def _csv_rows(strengths: Sequence[AtStrength]) -> Iterator[tuple[object, ...]]:
    for at in strengths:
        for row in at.rows:
            for name, lost in at.lost.items():
                one = at.recovered.get((row.name, name))
                figures = [lost.mean, *([one.share, *(one.interval or ())] if one else [])]
                shown = [100 * figure for figure in figures] + [None] * (4 - len(figures))
                yield row.name, str(at.strength), name, one.seeds if one else None, *shown
