"""The CSV of `audit --rows`: each examined row with its bias probability, a weight and its faults."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.special import softmax

from bench.audit import Audit, Examined
from bench.audit.overlap import plain_rows
from bench.store.own_files import write_file
from bench.store.spreadsheets import as_marks, with_input_columns
from tasks import InputError, Task
from tasks.sources.folders import local_files


def require_new_file(file: Path, task: Task, data_dir: Path | None) -> None:
    if file.exists() and any(map(file.samefile, local_files(task, data_dir))):
        raise InputError(f"--rows {file} is a file that the audit reads. Name a new file.")
    if file.is_dir() or file.suffix.lower() != ".csv":
        raise InputError(f"--rows takes the name of a .csv file, not {file}.")


def write_rows(file: Path, audit: Audit, examined: Examined, model: str) -> Iterator[str]:
    """Write the file with the probabilities of that bias model, and yield what to tell the user."""
    task, rows = examined.task, examined.rows
    read = {"id": [row.id for row in rows], "text" if task.single_text else "claim": [row.claim for row in rows]}
    if not task.single_text:
        read["evidence"] = [row.evidence_text for row in rows]
    read["label"] = [task.labels[row.label] for row in rows]
    shares = {}
    if model in examined.logits:
        own_label = [rows[position].label for position in examined.probed]
        found = softmax(examined.logits[model], axis=1)[np.arange(len(own_label)), own_label]
        shares = dict(zip(examined.probed, found.tolist(), strict=True))
    added = {
        "bias_prob": [f"{shares[row]:.7g}" if row in shares else "" for row in range(len(rows))],
        "weight": [f"{1 - shares[row]:.7g}" if row in shares else "" for row in range(len(rows))],
        **{name: as_marks(marked) for name, marked in _marks(examined).items()},
    }
    text, renamed = with_input_columns(read, added, examined.records)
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
