"""Tell whether an exported model is the one whose scores are in the table."""

from pathlib import Path

from bench.export.predictor import Predictor
from bench.plan import Experiment, Trial
from bench.store.scores import Protocol, ScoreStore

_CHECKED_ROWS = 500


def compare_with_table(
    predictor: Predictor, experiment: Experiment, trial: Trial, protocol: Protocol, out: Path
) -> str:
    store = ScoreStore(out)
    name, split = next(iter(experiment.data.tests.items()))
    row = next((method for method in store.methods(protocol) if method.fingerprint == trial.fingerprint), None)
    scored = store.scores_by_seed(protocol, row).get(trial.seed, {}) if row else {}
    if split.digest not in scored:
        return f"Note: this method and seed have not been scored on {name}. The run command adds them to the table."
    rows = split.rows[:_CHECKED_ROWS]
    differing = int((predictor.scores(rows).argmax(axis=1) != scored[split.digest][: len(rows)].argmax(axis=1)).sum())
    if not differing:
        return f"Checked on {len(rows)} rows of {name}: its predictions are those scored in the table."
    return (
        f"Note: on {differing} of {len(rows)} rows of {name}, it predicts otherwise than the run in the table. "
        "A training repeats exactly only on the same CPU and software. The run command now scores this model."
    )
