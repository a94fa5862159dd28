"""What a reader must know to trust a table: data, recipe, test, and the meaning of every mark."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from bench.judging.results import COLLAPSED_FROM, Results
from bench.judging.summary import Summary
from bench.models.architectures import ARCHITECTURES
from bench.names import MAJORITY, Test
from bench.report.table import COLLAPSED_MARK, ONE_CLASS_MARK, ORACLE_MARK, SEEN_MARK
from bench.store.scores import Protocol
from bench.wording import counted

LEVELS = (0.05, 0.01, 0.001)
TESTS: dict[Test, str] = {
    "crossed": "a two-sided t test that crosses seeds with clusters of test rows",
    "welch": "Welch's two-sided t test over seeds, which ignores the noise of the test rows",
    "paired": "a two-sided paired t test over seeds, which ignores the noise of the test rows",
}
_COARSE_RULES = {
    "argmax": "Each model's best training label is taken, and then merged (the argmax rule).",
    "sum": "The merged labels' probabilities are added, and then the best is taken (the sum rule).",
}
FEWEST_SEEDS, MOST_WORDS = 3, 60
TOO_FEW_SEEDS = "Two seeds say little about the variance between seeds, so a p from two is only a hint."
_ON_PUBLISHED_HARD = {"fever": " On the CLEVER paper's hard set, always answering REFUTES scores 79.5."}


def fitted(sentences: Iterable[str]) -> tuple[str, tuple[str, ...]]:
    """A caption of the first sentence and those that still fit in `MOST_WORDS`, and the others, for the notes."""
    first, *others = filter(None, sentences)
    caption, rest = first, []
    for sentence in others:
        if len(f"{caption} {sentence}".split()) <= MOST_WORDS:
            caption += f" {sentence}"
        else:
            rest.append(sentence)
    return caption, tuple(rest)


def heading(protocol: Protocol) -> str:
    synthetic = " (synthetic data)" if protocol.synthetic else ""
    return protocol.title + ARCHITECTURES[protocol.terms.get("architecture", "cls")].in_heading + synthetic


def describe_training(protocol: Protocol) -> str:
    terms = protocol.terms
    reader = ARCHITECTURES[protocol.terms.get("architecture", "cls")].title
    head_rate = f" (heads {terms['head_lr']:g})" if terms["head_lr"] != terms["lr"] else ""
    return (
        f"{protocol.encoder} ({reader}), {counted(terms['epochs'], 'epoch')}, "
        f"learning rate {terms['lr']:g}{head_rate}, batch {terms['batch_size']}, {terms['max_length']} tokens"
    )


def describe_protocols(protocols: Sequence[Protocol]) -> list[str]:
    """Those whose task and recipe read the same also get the terms in which they differ."""
    briefs, details = list(map(_in_brief, protocols)), list(map(_in_detail, protocols))
    descriptions = []
    for brief, own in zip(briefs, details, strict=True):
        alike = [other for text, other in zip(briefs, details, strict=True) if text == brief]
        names = dict.fromkeys(name for other in alike for name in other)
        differing = [name for name in names if any(other.get(name) != own.get(name) for other in alike)]
        descriptions.append(", ".join([brief, *(f"{name} {own.get(name, 'absent')}" for name in differing)]))
    return descriptions


def _in_brief(protocol: Protocol) -> str:
    rows = counted(protocol.train_rows, "synthetic row" if protocol.synthetic else "row")
    return f"{protocol.task}, {rows}, {describe_training(protocol)}"


def _in_detail(protocol: Protocol) -> dict[str, object]:
    """All that a protocol's id is made of."""
    terms = {name.replace("_", " "): value for name, value in protocol.terms.items()}
    sets = {f"test set {name}": f"{one['digest']:.8} ({one['origin']})" for name, one in protocol.test_sets.items()}
    return terms | sets


def training_rows(protocol: Protocol) -> str:
    sampled = (
        f" sampled from {protocol.available_train_rows:,}"
        if protocol.train_rows < protocol.available_train_rows
        else ""
    )
    return f"Trained on {protocol.train_rows:,} rows{sampled} ({protocol.train_origin})"


def span(counts: Collection[int], noun: str = "") -> str:
    """Such as "5", or "2 to 5 seeds"."""
    return (f"{min(counts)} to " if min(counts) < max(counts) else "") + (
        counted(max(counts), noun) if noun else str(max(counts))
    )


def merged_labels(stored: Results, test_sets: Iterable[str]) -> list[str]:
    """A sentence for each way in which the sets merge the training labels."""
    names_by_merge: dict[str, list[str]] = {}
    for name in test_sets:
        if coarse := stored.sets[name].coarse:
            members = (
                [stored.protocol.labels[one] for one in coarse.members(label)] for label in range(len(coarse.names))
            )
            pairs = zip(coarse.names, members, strict=True)
            if merge := ", and ".join(
                f"{label} stands for {' or '.join(own)}" for label, own in pairs if own != [label]
            ):
                names_by_merge.setdefault(merge, []).append(name)
    return [f"On {' and '.join(names)}, {merge}." for merge, names in names_by_merge.items()]


def coarse_scoring(stored: Results, test_sets: Iterable[str]) -> str:
    """Empty unless one of the sets has coarser labels."""
    sentences = merged_labels(stored, test_sets)
    return " ".join([*sentences, _COARSE_RULES[stored.protocol.coarse_rule]]) if sentences else ""


def accuracy_caption(summary: Summary, *, differences: bool) -> str:
    stored, protocol = summary.stored, summary.stored.protocol
    test_sets = ", ".join(
        f"{name} {len(stored.sets[name].gold):,} ({protocol.test_sets[name]['origin']})" for name in summary.test_sets
    )
    counts = {count for row in summary.rows if row.name != MAJORITY for count in row.seed_counts} or {0}
    seeds, baseline = span(counts, "seed"), stored.title(summary.options.against)
    basis = "on all seeds of each" if summary.options.test == "welch" else "on the seeds that both have"
    preset = f" (preset {protocol.preset})" if protocol.preset else ""
    sentences = [
        f"{heading(protocol)}, {len(protocol.labels)} labels: accuracy in percent, "
        + (f"mean ± sample standard deviation over {seeds} (n)." if max(counts) > 1 else f"from {seeds}."),
        f"{training_rows(protocol)} with {describe_training(protocol)}{preset}.",
        protocol.caption,
        f"Test rows: {test_sets}.",
        coarse_scoring(stored, summary.test_sets),
        "Best method in bold, runner-up underlined.",
        f"Δ is the difference from the baseline ({baseline}) {basis}."
        if differences
        else f"Each method is compared with {baseline} {basis}.",
    ]
    if families := set(map(len, summary.families.values())) - {0}:
        levels = ", ".join(f"{'*' * count} p < {level}" for count, level in enumerate(LEVELS, 1))
        sentences.append(
            f"Marks come from {TESTS[summary.options.test]}, with Holm's correction "
            f"over {span(families, 'method')} in each test set: {levels}."
        )
        if min(counts - {1}) < FEWEST_SEEDS:
            sentences.append(TOO_FEW_SEEDS)
    else:
        sentences.append("Nothing is tested for significance: that takes a method and the baseline with two seeds.")
    return " ".join(filter(None, sentences))


def notes(summary: Summary) -> tuple[str, ...]:
    return (*mark_notes(summary), *_method_notes(summary), *_hard_set_notes(summary))


def mark_notes(summary: Summary) -> tuple[str, ...]:
    found = []
    cells = [(row.method, result) for row in summary.rows for result in row.results.values()]
    if collapses := [_collapse(summary, row.name) for row in summary.rows if row.has_collapsed]:
        found.append(
            f"{COLLAPSED_MARK} Collapsed, and so not ranked: a run gave one label to {COLLAPSED_FROM:.0%} or more of "
            f"{summary.stored.protocol.in_distribution}. It stays in the mean. {'; '.join(collapses)}."
        )
    if any(result.one_class_runs and not result.collapsed_runs for _, result in cells):
        found.append(f"{ONE_CLASS_MARK} A run predicted one class for every row; it stays in the mean.")
    for method in (row.method for row in summary.rows if row.method.oracle):
        chosen = "; ".join(f"{name}: {method.chosen[name]}" for name in summary.test_sets if name in method.chosen)
        found.append(
            f"{ORACLE_MARK} {method.title} has seen the test data: its setting is the best on each test set"
            f"{chosen and f' ({chosen})'}. It is neither ranked nor tested."
        )
    if any(result.has_seen and not method.oracle for method, result in cells):
        found.append(f"{SEEN_MARK} Tuning saw rows of this test set, so the figure is neither ranked nor tested.")
    return tuple(found)


def _collapse(summary: Summary, method: str) -> str:
    runs = summary.stored.collapses(method).values()
    label, share = max(runs, key=lambda run: run[1])
    return f"{summary.title(method)}: {counted(len(runs), 'run')}, with up to {share:.0%} {label}"


def _method_notes(summary: Summary) -> list[str]:
    titles: dict[str, list[str]] = {}
    for method in (row.method for row in summary.rows):
        imported = "Imported predictions, not trained by this recipe. Seeds are not paired with any other row's."
        imported += " Welch's test stands in for the paired one." if summary.options.test == "paired" else ""
        for sentence in filter(None, (method.caveat, method.selection, (imported if method.imported else ""))):
            titles.setdefault(sentence, []).append(method.title)
    return [f"{', '.join(names)}: {sentence}" for sentence, names in titles.items()]


def _hard_set_notes(summary: Summary) -> list[str]:
    stored, protocol = summary.stored, summary.stored.protocol
    hard = [name for name in summary.test_sets if stored.flatters(name)]
    constants = []
    for name in hard:
        counts = np.bincount(stored.sets[name].gold)
        label = stored.labels(name)[int(counts.argmax())]
        constants.append(f"{label} scores {100 * counts.max() / counts.sum():.1f} on {name}")
    if not hard:
        return []
    return [
        "A hard set is made of claim-only errors, which flatters any method that subtracts a claim-only model. "
        f"Always answering {', and '.join(constants)}.{_ON_PUBLISHED_HARD.get(protocol.task, '')}"
    ]
