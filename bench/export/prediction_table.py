"""The CSV that `predict` writes: our columns, and after them the input's."""

from collections.abc import Mapping, Sequence

from bench.export.predictor import Predictor
from bench.judging.predictions import predicted_labels
from bench.store.spreadsheets import as_marks, as_text, with_input_columns
from tasks import Row
from tasks.reading.records import Record


def prediction_table(
    rows: Sequence[Row], records: Sequence[Record], predictor: Predictor, marks: Mapping[str, Sequence[bool]]
) -> tuple[str, list[str]]:
    """Return the CSV, and a note for each input column whose name was taken."""
    labels, scores, sets = predictor.labels, predictor.scores(rows), [row.cluster for row in rows]
    read = {"test_set": sets} if any(sets) else {}  # as import --write-set wrote them
    read["id"] = [row.id for row in rows]
    read["text" if predictor.card.single_text else "claim"] = [row.claim for row in rows]
    columns = {"prediction": [as_text(labels[label]) for label in predicted_labels(scores)]}
    for kind, numbers in (("score", scores), ("prob", predictor.probabilities(scores))):
        for label, values in () if numbers is None else zip(labels, numbers.T, strict=True):
            columns[f"{kind}_{label}"] = [f"{value:.7g}" for value in values]
    columns |= {name: as_marks(marked) for name, marked in marks.items()}
    # Another model's probabilities must not pass for this one's, even if it has none.
    return with_input_columns(read, columns, records, reserved=[f"prob_{label}" for label in labels])
