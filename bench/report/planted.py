"""What a planted cue costs the baseline and what each method recovers: in sentences, tables and a CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench.judging.recovery import MISLEADING_SETS, AtStrength, Recovery, by_strength, is_significant
from bench.judging.stats import Difference
from bench.judging.summary import Summary
from bench.names import BASELINE, CLEAN
from bench.report import captions
from bench.report.records import Records
from bench.report.table import Cell, Section, Table, TableEntry
from bench.report.tables import Column, captioned, cell_marks, percent, table_entries
from bench.wording import in_percent
from tasks.planted import ALIGNED, NEUTRAL, REVERSED

_CSV_COLUMNS = ["method", "strength", "test_set", "n_seeds", "lost", "recovered", "ci_low", "ci_high"]
_MOST_NAMED, _ENOUGH_SEEDS = 3, 5
_MINUS = "\N{MINUS SIGN}"
_NO_SHARE = "Where the interval of the points lost includes 0, nothing is shown to be lost, and no share is given."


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
    if not is_significant(lost := at.lost[REVERSED]):
        return "No loss on reversed is significant, so there is no share to recover: add seeds, or raise --plant."
    shares = at.recovered[REVERSED]
    methods = (entry for entry in at.summary.methods if entry.name in shares)
    ranked = [entry for entry in methods if not (entry.results[REVERSED].has_seen or entry.has_collapsed)]
    ranked.sort(key=lambda entry: -shares[entry.name].share)
    if not (named := [(entry.method.title, shares[entry.name]) for entry in ranked[:_MOST_NAMED]]):
        return ""
    parts = [f"{title} recovers {_whole(found.share)}% {_interval(found)}".strip() for title, found in named]
    sentence = f"Of the {percent(lost.mean)} points lost on reversed, {', '.join(parts)}"
    if len(ranked) > len(named):
        sentence += f" (the largest of {len(ranked)} shares)"
    if any(recovered.interval for _, recovered in named):
        return f"{sentence}. The brackets give 95% intervals."
    return f"{sentence}. This is not tested: add seeds for intervals."


def _table(at: AtStrength) -> Table:
    def intervals(test_set: str) -> Column:
        return {method: Cell(_interval(recovered)) for method, recovered in at.recovered[test_set].items()}

    entries = table_entries(at.entries, {name: [_shares(at, name), intervals(name)] for name in at.lost})
    lost = {name: [_points(loss), Cell(_interval(loss, digits=1))] for name, loss in at.lost.items()}
    entries.append(TableEntry("points lost", "Points lost", lost, kind="footer"))
    baseline, clean = map(at.summary.stored.title, (BASELINE, CLEAN))
    sentences = [
        "Share of the lost accuracy that each method recovers, in percent: "
        f"(method {_MINUS} {baseline}) / ({clean} {_MINUS} {baseline}).",
        f"0 is {baseline} trained with the cue, and 100 is {baseline} trained without it.",
        f"The cue agrees with the label in {100 * at.strength:g}% of the training rows.",
    ]
    notes = [*_notes(at), *captions.mark_notes(at.summary)]
    return captioned("Lost accuracy recovered", ["Share", "95% interval"], entries, sentences, notes)


def _notes(at: AtStrength) -> Iterator[str]:
    shares = [recovered for by_method in at.recovered.values() for recovered in by_method.values()]
    if any(recovered.share > 1 for recovered in shares):
        yield "A method can pass 100 on reversed by answering against the cue. It then falls below clean on aligned."
    if seeds := [recovered.seeds for recovered in shares if recovered.interval]:
        yield "Intervals count the noise of seeds and of test rows, and are not corrected for the number of methods."
        if min(seeds) < _ENOUGH_SEEDS:
            yield f"With fewer than {_ENOUGH_SEEDS} seeds, they are somewhat too narrow."
    if any(recovered.seeds == 1 for recovered in shares):
        yield "With one seed, a share has no interval, and that of the points lost counts the test rows alone."
    if not all(map(is_significant, at.lost.values())):
        yield _NO_SHARE


def _table_by_strength(strengths: Sequence[AtStrength]) -> Table:
    """Show the shares without seeds and intervals, which each strength has of its own."""
    methods = {entry.name: entry for at in reversed(strengths) for entry in at.entries}
    shares = {name: [_shares(at, name) for at in strengths] for name in MISLEADING_SETS}
    entries = table_entries(sorted(methods.values(), key=lambda entry: not entry.method.reference), shares)
    lost = {name: [_points(at.lost[name]) for at in strengths] for name in MISLEADING_SETS}
    entries = [replace(entry, seeds="") for entry in entries]
    entries.append(TableEntry("points lost", "Points lost", lost, kind="footer"))
    caption = (
        "Share of the lost accuracy that each method recovers, in percent, by the share of the training rows in which "
        "the cue agrees with the label. recovery.csv has the seeds and the intervals."
    )
    notes = [note for at in strengths for note in captions.mark_notes(at.summary)]
    notes += [f"At {at.strength:g}: {note}" for at in strengths for note in captions.left_out_notes(at.summary.stored)]
    notes += [_NO_SHARE for at in strengths if not all(map(is_significant, at.lost.values()))]
    columns = [f"{at.strength:g}" for at in strengths]
    table = captioned("Recovery by the cue's strength", columns, entries, [caption], dict.fromkeys(notes))
    return replace(table, columns_are_parts=True, compact=True)


def _shares(at: AtStrength, test_set: str) -> Column:
    return {
        entry.name: Cell(_whole(recovered.share), marks=cell_marks(entry, entry.results[test_set]))
        for entry in at.entries
        if (recovered := at.recovered[test_set].get(entry.name))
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
        for entry in at.entries:
            for name, lost in at.lost.items():
                recovered = at.recovered[name].get(entry.name)
                figures = [lost.mean, *([recovered.share, *(recovered.interval or ())] if recovered else [])]
                shown = list(map(in_percent, figures)) + [None] * (4 - len(figures))
                yield entry.name, str(at.strength), name, recovered.seeds if recovered else None, *shown
