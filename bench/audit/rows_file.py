"""The CSV of `audit --rows`: each examined row with its bias probability, a weight and its faults."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.special import softmax

from bench.audit import Audit, Examined
from bench.audit.overlap import plain_rows
from bench.store.own_files import write_file
from bench.store.spreadsheets import as_marks, row_columns, with_input_columns


def write_rows(file: Path, audit: Audit, examined: Examined, model: str) -> Iterator[str]:
    """Write the file with the probabilities of that bias model, and yield what to tell the user."""
    rows, shares = examined.rows, {}
    if model in examined.logits:
        own_label = [rows[position].label for position in examined.probed]
        found = softmax(examined.logits[model], axis=1)[np.arange(len(own_label)), own_label]
        shares = dict(zip(examined.probed, found.tolist(), strict=True))
    added = {
        "bias_prob": [f"{shares[row]:.7g}" if row in shares else "" for row in range(len(rows))],
        "weight": [f"{1 - shares[row]:.7g}" if row in shares else "" for row in range(len(rows))],
        **{name: as_marks(marked) for name, marked in _marks(examined).items()},
    }
    text, renamed = with_input_columns(row_columns(rows, examined.task), added, examined.records)
    yield from renamed
    yield from write_file(file, text)
    if blank := audit.rows_used - len(shares):
        yield f"Note: {blank:,} rows have no bias_prob and no weight, as no bias model was measured on them."
    yield f"Wrote {len(rows):,} rows to {file}" + f", with the probabilities of {model}-only." * bool(shares)


def _marks(examined: Examined) -> dict[str, list[bool]]:
    """A row that is held out would be found in its own test set, so only the sets that were given count as leaks."""
    given = (rows for name, rows in examined.tests.items() if examined.task.test[name].sources)
    tested = {(row.claim, row.evidence) for rows in given for row in plain_rows(rows)}
    plain = [((row.claim, row.evidence), row.label) for row in plain_rows(examined.rows)]
    first_by_label: dict[object, dict[int, int]] = defaultdict(dict)
    for position, (texts, label) in enumerate(plain):
        first_by_label[texts].setdefault(label, position)
    return {
        "duplicate": [first_by_label[texts][label] != position for position, (texts, label) in enumerate(plain)],
        "conflict": [len(first_by_label[texts]) > 1 for texts, _ in plain],
        "leak": [texts in tested for texts, _ in plain],
    }
