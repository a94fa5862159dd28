"""How often a test finds a difference, and a verdict a winner. docs/statistics.md has the output of this module."""

from types import SimpleNamespace
from typing import get_args

import numpy as np

from bench.judging.results import Options, Results
from bench.judging.summary import summarise
from bench.judging.verdict import Verdict
from bench.names import Metric
from bench.store.scales import with_scales
from bench.store.scores import Entries, GoldSet, MethodRecord, Protocol
from tasks.slices import Breakdown

METRICS = get_args(Metric)
CASES = {
    "Little seed noise": {"seed_noise": 0.04},
    "Much seed noise": {"seed_noise": 0.2},
    "Row noise": {"row_noise": 0.5},
    "Row noise, three labels": {"row_noise": 0.5, "shares": (0.6, 0.25, 0.15)},
    "Only a moved threshold": {"shift": 1.0},
    "A true gain": {"row_noise": 0.5, "gain": 0.4},
}
VERDICT_CASES = {
    "A coin, on 19 sets with random labels": {"sets": 19, "coin": True},
    "An equal method, on 19 sets": {"sets": 19, "row_noise": 0.5},
    "A moved threshold": {"lean": 1.5},
    "The same, with row noise": {"lean": 1.5, "row_noise": 0.5},
    "The same, with much seed noise": {"lean": 1.5, "row_noise": 0.5, "seed_noise": 0.2},
    "The same, moved too far": {"lean": 1.5, "row_noise": 0.5, "shift": -0.7},
    "The same, with three labels": {"lean": 1.5, "row_noise": 0.5, "shares": (0.6, 0.25, 0.15)},
    "A true gain": {"row_noise": 0.5, "gain": 0.4},
}


def simulated(
    random,
    seed_noise=0.04,
    row_noise=0.0,
    shares=(0.6, 0.4),
    shift=0.0,
    gain=0.0,
    lean=0.0,
    sets=1,
    coin=False,
    grouped=True,
):
    """Five seeds of two methods, which are equally good unless `gain` says otherwise, on dev and on harder `sets`."""
    harder = [("test" + "s" * more, 0.0 if coin else 1.0, shares[::-1]) for more in range(sets)]
    labels, sets, groups, scores = len(shares), {}, {}, {}
    skill = random.normal(0, seed_noise, (2, 5, 1, 1)) + np.reshape([0, gain], (2, 1, 1, 1))
    leaning = random.normal(0, seed_noise, (2, 5, 1, labels))
    leaning[..., 0] += np.reshape([lean, shift], (2, 1, 1))  # of the baseline and the method, to the first label
    for name, ease, label_shares in (("dev", 2.0, shares), *harder):
        clusters = np.repeat(np.arange(240), random.integers(1, 6, 240))
        rows = np.arange(len(clusters))
        gold, attribute = random.choice(labels, len(rows), p=label_shares), random.random(len(rows)) < 0.4
        own = random.normal(0, 0.6, (2, 1, 240, 1))[:, :, clusters] + random.normal(0, 0.8, (2, 1, len(rows), 1))
        margin = (ease - 0.3 * attribute * bool(ease))[:, None] + skill + row_noise * own
        noise = random.normal(0, 1.1, (len(rows), labels)) + random.normal(0, 0.35, (2, 5, len(rows), labels))
        scores[name] = margin * np.eye(labels)[gold] + leaning + noise
        if coin:
            scores[name][1] = random.normal(0, 1, (len(rows), labels)) + random.normal(0, 0.2, noise.shape[1:])
        sets[name] = GoldSet(gold, clusters, name, rows, name, [], None)
        groups[name] = [Breakdown(["label", "a"], [[]] * (2 * labels), 2 * gold + attribute)]
    methods = [MethodRecord(name, name, {}, position, "", "") for position, name in enumerate(("bert", "other"))]
    store = SimpleNamespace(
        gold_set=lambda name, _: sets[name],
        entries=lambda _: Entries(methods, {}, []),
        scores_by_seed=lambda _, row: {
            n: with_scales({name: scores[name][row.position, n] for name in sets}) for n in range(5)
        },
        breakdowns=lambda _, name, kind: groups[name] * grouped,
    )
    described = {name: {"digest": name, "kind": "usual" if name == "dev" else "challenge"} for name in sets}
    return Results(
        store, Protocol("", "", "", True, [*"abc"][:labels], 0, "", 0, 0, "", {}, described, "", in_distribution="dev")
    )


def rejection_rates(repeats, metrics=METRICS, **case):
    """By metric, on the harder set. The last is matched accuracy on dev itself."""
    random, places = np.random.default_rng(0), [*(("test", metric) for metric in metrics), ("dev", "matched_accuracy")]
    runs = (simulated(random, **case) for _ in range(repeats))
    p = [[run.difference("other", "bert", name, "crossed", metric).p for name, metric in places] for run in runs]
    return np.mean(np.array(p, dtype=float) < 0.05, axis=0)


def verdict_rates(repeats, **case):
    """How often the method gains significantly on any set, and how often it is recommended."""
    random = np.random.default_rng(0)
    verdicts = (Verdict(summarise(simulated(random, grouped=False, **case), Options())) for _ in range(repeats))
    return np.mean([[any(line.gains_significantly for line in v.lines), bool(v.recommended)] for v in verdicts], axis=0)


if __name__ == "__main__":
    print("case", *METRICS, "matched_accuracy on dev", sep=" | ")
    for title, case in CASES.items():
        print(title, *(f"{rate:.1%}" for rate in rejection_rates(2000, **case)), sep=" | ", flush=True)
    for title, case in VERDICT_CASES.items():
        print(title, *(f"{rate:.1%}" for rate in verdict_rates(200, **case)), sep=" | ", flush=True)
