"""Find the labels of data that comes without a task file, and tell a class from a slip of the hand."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from tasks.errors import InputError
from tasks.reading.fields import field_name, text_of, text_roles
from tasks.reading.numbers import refuse_scores
from tasks.reading.records import NO_VALUE, Record
from tasks.reading.rejections import rejection
from tasks.spec import MOST_LABELS, Columns
from tasks.words import name_key

# Not yes or true, whose meaning depends on what the column asks, such as "hallucinated".
_SUPPORTS = {"supports", "support", "supported", "entailment", "entails", "entailed", "agree"}
_REFUTES = {"refutes", "refute", "refuted", "contradiction", "contradicts", "contradicted", "disagree"}
_RARER_BY = 10  # a slip is at least this many times rarer than a class
_LONE_RARER_BY = 3  # if it is on one row, such as a table's total
_MOST_SLIPS = 0.01  # of the rows of the label that was meant
_LISTED = 12


def infer_labels(records: Iterable[Record], columns: Columns, shown: str) -> tuple[tuple[str, ...], list[str]]:
    """The labels, each in its commonest spelling and in an order that the rows' order does not change, and notes."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    first_at: dict[str, str] = {}
    role, column = text_roles(columns)[0], ""
    for record in records:
        if rejection(record, columns):
            continue
        label = text_of(record, columns, "label")
        if (key := name_key(label)) in NO_VALUE or not text_of(record, columns, role):
            continue
        spellings[key][" ".join(label.split())] += 1
        first_at.setdefault(key, record.where)
        column = column or field_name(record, columns, "label")
        if len(spellings) > MOST_LABELS:
            refuse_scores(spellings, shown, "label", column)
            raise InputError(
                f"{record.where}: more than the limit of {MOST_LABELS:,} different labels. Is --label the right column?"
            )
    refuse_scores(spellings, shown, "label", column)
    if "-1" in spellings and not _minus_one_is_a_class(set(spellings), first_at["-1"]):
        del spellings["-1"]
    keys = sorted(spellings, key=lambda key: (len(key) if key.isdecimal() else 0, key))
    names = {key: max(sorted(spellings[key]), key=spellings[key].__getitem__) for key in keys}
    counts = {key: spellings[key].total() for key in keys}
    if not keys:
        raise InputError(f"{shown}: no row has both a {role} and a label. Are --{role} and --label the right columns?")
    if len(keys) == 1:
        raise InputError(f"{shown} has only one class, {names[keys[0]][:60]!r}. A task needs two or more labels.")
    _refuse_slips(counts, names, first_at)
    listed = ", ".join(f"{names[key][:60]} ({counts[key]:,})" for key in keys[:_LISTED])
    more = f" and {len(keys) - _LISTED} more" if len(keys) > _LISTED else ""
    notes = [f"Labels, with their rows: {listed}{more}."]
    if "none" in names:
        notes.append(f"{names['none']!r} is taken for a class. If it means that a row has no label, empty those cells.")
    return tuple(names.values()), notes


def _minus_one_is_a_class(keys: set[str], where: str) -> bool:
    if keys in ({"-1", "0"}, {"-1", "0", "1"}):
        raise InputError(
            f"{where}: -1 may be a class or may mean that the row has no label. "
            "Give the classes names, or list them as labels in a task file."
        )
    return keys in ({"-1", "1"}, {"-1", "+1"}) or "-2" in keys


def _refuse_slips(counts: dict[str, int], names: dict[str, str], first_at: dict[str, str]) -> None:
    commonest = max(counts.values())
    for key, count in counts.items():
        if count * (_RARER_BY if count > 1 else _LONE_RARER_BY) > commonest:
            continue
        likelier = [other for other, n in counts.items() if n >= count * _RARER_BY and count <= max(2, n * _MOST_SLIPS)]
        close = [] if any(map(str.isdigit, key)) else get_close_matches(key, likelier, n=1, cutoff=0.8)
        if close or count == 1:
            hint = f" Did you mean {names[close[0]]!r}?" if close else ""
            raise InputError(
                f"{first_at[key]}: the label {names[key][:60]!r} is on only {count} of {sum(counts.values()):,} rows."
                f"{hint} Correct it, or list it under labels or skip_labels in a task file."
            )


def opposites(labels: Sequence[str]) -> tuple[str | None, str | None]:
    """The labels that say that the evidence supports and refutes the claim, if their names tell."""
    supports, refutes = ([name for name in labels if name_key(name) in usual] for usual in (_SUPPORTS, _REFUTES))
    return (supports[0], refutes[0]) if len(supports) == len(refutes) == 1 else (None, None)
