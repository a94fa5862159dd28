"""Tell whether an exported model is the one whose scores are in the table."""

from pathlib import Path

from bench.export.predictor import Predictor
from bench.judging.predictions import predicted_labels
from bench.planning.entries import Entry
from bench.planning.stages import Experiment, Trial
from bench.store.scores import Protocol, ScoreStore

_CHECKED_ROWS = 500
_TIE, _TIE_IN_BF16 = 1e-4, 0.1  # rounding decides between scores that lie this close


def compare_with_table(
    predictor: Predictor, experiment: Experiment, trial: Trial, protocol: Protocol, out: Path
) -> str:
    store = ScoreStore(out)
    name, split = next(iter(experiment.data.tests.items()))
    entry = next((method for method in store.methods(protocol) if method.fingerprint == trial.fingerprint), None)
    scored = store.scores_by_seed(protocol, entry).get(trial.seed, {}) if entry else {}
    if entry is None or split.digest not in scored:
        return f"Note: this method and seed have not been scored on {name}. The run command adds them to the table."
    rows = split.rows[:_CHECKED_ROWS]
    scores = scored[split.digest][: len(rows)]
    behind = scores.max(axis=1) - scores[range(len(rows)), predicted_labels(predictor.scores(rows))]
    records = [training.record for training in store.trainings(protocol, entry, trial.seed).values()]
    in_bf16 = any(record.get("precision") == "bf16" for record in records)
    differing = int((behind > (_TIE_IN_BF16 if in_bf16 else _TIE)).sum())
    if not differing:
        return f"Checked on {len(rows)} rows of {name}: its predictions are those scored in the table."
    return (
        f"Note: on {differing} of {len(rows)} rows of {name}, it predicts otherwise than the run in the table. "
        "It was trained again, and a training repeats exactly only on the same CPU and software. The table is "
        "unchanged. To export the very model of a table, run with --keep-weights from the start."
    )


def other_entries(entry: Entry, protocol: Protocol, out: Path) -> list[str]:
    """Name the table's entries of the same method with other settings."""
    stored = ScoreStore(out).methods(protocol)
    return [other.name for other in stored if other.name != entry.name and other.method == entry.method.name]
