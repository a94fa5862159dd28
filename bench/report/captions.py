"""What a reader must know to trust a table: data, recipe, test, and the meaning of every mark."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bench.judging import stats
from bench.judging.results import COLLAPSED_FROM, Results
from bench.judging.summary import Measure, Summary
from bench.models.architectures import ARCHITECTURES
from bench.names import MAJORITY, Metric, Test
from bench.report.table import GROUP_MARKS, Mark, Style
from bench.store.migrate import UNKNOWN
from bench.store.scores import Protocol
from bench.wording import counted, in_percent, listed
from tasks.groups import SMALL_GROUP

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
_DEFINITIONS: dict[Metric, str] = {
    "auroc": "AUROC shows how well the scores order the rows, whatever the threshold. 50 is chance. With more than two "
    "labels, it is the mean of each against the rest.",
    "matched_accuracy": "For matched accuracy, each run's thresholds are moved until it gives each label as often as "
    "{dev} has it. So it reads the label shares of {dev}.",
    "worst_group": "Worst-group accuracy is each seed's lowest accuracy on any group, averaged over the seeds.",
}
_CHANGED = {  # by the kind of an entry's input
    "code": "the code of {} has changed",
    "attribute": "the attribute has changed",
    "column": "the column {} has changed",
    "row": "a training row's {} has changed",
    "features": "the features of {} have changed",
    "encoder": "the encoder {} has changed",
    "generation": "the inputs of {} have changed",
    "folds": "the folds have changed",
    "validation": "the validation rows have changed",
    "baseline": "the baseline is not the one that was tuned with them (use --tuned)",
}
_WARMUP_AND_DECAY = {"warmup": "warm-up share", "weight_decay": "weight decay"}
TOO_FEW_SEEDS = "Two seeds say little about the variance between seeds, so a p from two is only a hint."
_ON_PUBLISHED_HARD = {"fever": " On the CLEVER paper's hard set, always answering REFUTES scores 79.5."}


def heading(protocol: Protocol) -> str:
    synthetic = " (synthetic data)" if protocol.synthetic else ""
    return protocol.title + ARCHITECTURES[protocol.terms["architecture"]].in_heading + synthetic


def describe_training(protocol: Protocol) -> str:
    if not protocol.encoder:
        return "Imported predictions only"
    terms = protocol.terms
    reader = ARCHITECTURES[protocol.terms["architecture"]].title
    head_rate = f" (heads {terms['head_lr']:g})" if terms["head_lr"] != terms["lr"] else ""
    extras = "".join(f", {text} {terms[name]:g}" for name, text in _WARMUP_AND_DECAY.items() if terms[name])
    reader = "its own head kept" if protocol.is_repair else reader
    reader += f", LoRA rank {terms['lora']}" if terms["lora"] else ""
    reader += ", bias heads on token states" if terms["bias_head"] == "tokens" else ""
    further = "and for a method that trains it further, " * protocol.is_repair
    most = "the best of " if terms["select"] == "best-epoch" else ""
    return (
        f"{protocol.encoder} ({reader}), {further}{most}{counted(terms['epochs'], 'epoch')}, "
        f"learning rate {terms['lr']:g}{head_rate}{extras}, batch {terms['batch_size']}, {terms['max_length']} tokens"
    )


def describe_protocols(protocols: Sequence[Protocol]) -> list[str]:
    """Describe each in brief. Two that read the same also get the terms in which they differ."""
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
    for name, described in protocol.test_sets.items():
        terms[f"test set {name}"] = f"{described['digest']:.8} ({described['origin']})"
    return terms


def training_rows(protocol: Protocol) -> str:
    available = protocol.available_train_rows
    sampled = f" sampled from {available:,}" if protocol.train_rows < available else ""
    return f"Trained on {protocol.train_rows:,} rows{sampled} ({protocol.train_origin})"


def span(counts: Collection[int], noun: str = "") -> str:
    """Write a range, such as "5" or "2 to 5 seeds"."""
    start = f"{min(counts)} to " if min(counts) < max(counts) else ""
    return start + (counted(max(counts), noun) if noun else str(max(counts)))


def merged_labels(stored: Results, test_sets: Iterable[str]) -> list[str]:
    """A sentence for each way in which the sets merge the training labels."""
    labels, names_by_merge = stored.protocol.labels, dict[str, list[str]]()
    for name in test_sets:
        if coarse := stored.sets[name].coarse:
            members = ([labels[member] for member in coarse.members(label)] for label in range(len(coarse.names)))
            pairs = zip(coarse.names, members, strict=True)
            parts = [f"{label} stands for {' or '.join(own)}" for label, own in pairs if own != [label]]
            if parts:
                names_by_merge.setdefault(", and ".join(parts), []).append(name)
    return [f"On {' and '.join(names)}, {merge}." for merge, names in names_by_merge.items()]


def coarse_scoring(stored: Results, test_sets: Iterable[str]) -> str:
    """Say how the sets with coarser labels are scored. Empty if there are none."""
    sentences = merged_labels(stored, test_sets)
    return " ".join([*sentences, _COARSE_RULES[stored.protocol.coarse_rule]]) if sentences else ""


def score_caption(summary: Summary, measures: Sequence[Measure], style: Style) -> list[str]:
    """List the caption's sentences, the most needed first. A user's own replaces those on what was measured."""
    protocol, baseline = summary.stored.protocol, summary.title(summary.options.against)
    counts = _seed_counts(summary)
    metrics = listed(list(dict.fromkeys(measure.summary.metric_title for measure in measures)))
    preset = f" (preset {protocol.preset})" if protocol.preset else ""
    stopping = ", at its best epoch on validation rows" if protocol.terms["select"] == "best-epoch" else ""
    deviation = " ± standard deviation" if style.deviations else ""
    seeds = f"mean{deviation} over {span(counts, 'seed')} (n)" if max(counts) > 1 else "from 1 seed"
    described = [
        f"{heading(protocol)}: {metrics} in percent, {seeds}.",
        f"Encoder: {protocol.encoder}{preset}{stopping}." if protocol.encoder else "",
    ]
    sentences = [style.caption] if style.caption else [*described, protocol.caption]
    compared = f"Δ: difference from {baseline}." if style.differences else ""
    if family := _family(summary, measures):
        difference = "significant" if style.differences else f"significant difference from {baseline}"
        sentences += [compared, f"Stars: {difference} after Holm's correction over {family}."]
    else:
        sentences += [compared, "Nothing is tested for significance."]
    return [*sentences, "Bold: best method; underlined: runner-up."]


def _seed_counts(summary: Summary) -> set[int]:
    return {count for entry in summary.entries if entry.name != MAJORITY for count in entry.seed_counts} or {1}


def _family(summary: Summary, measures: Sequence[Measure]) -> str:
    """How many methods Holm's correction runs over. Empty if nothing is tested."""
    if not (sizes := {len(measure.family) for measure in measures} - {0}):
        return ""
    hidden = {name for measure in measures for name in measure.family} - {entry.name for entry in summary.entries}
    if left_out := {name for measure in measures for name in measure.summary.left_out}:
        return f"{span(sizes, 'method')} (leaving out {len(left_out)} more that ran)"
    return span(sizes, "method") + (f" ({len(hidden)} not shown)" if hidden else "")


def setup_notes(summary: Summary, measures: Sequence[Measure]) -> list[str]:
    """How the figures were trained, scored and tested."""
    stored, protocol = summary.stored, summary.stored.protocol
    titles = {measure.test_set: measure.title for measure in reversed(measures)}
    test_sets = list(dict.fromkeys(measure.test_set for measure in measures))
    origins = {name: described["origin"] for name, described in protocol.test_sets.items()}
    rows = (f"{titles[name]} {len(stored.sets[name].gold):,} ({origins[name]})" for name in test_sets)
    trained = f"{training_rows(protocol)} with {describe_training(protocol)}. " if protocol.encoder else ""
    data = f"{trained}Test rows: {', '.join(rows)}."
    return [
        f"{data} {coarse_scoring(stored, test_sets)}".strip(),
        *metric_notes(stored, [measure.metric for measure in measures]),
        test_note(summary, measures),
    ]


def metric_notes(stored: Results, metrics: Iterable[Metric]) -> list[str]:
    definitions = (_DEFINITIONS[metric] for metric in dict.fromkeys(metrics) if metric in _DEFINITIONS)
    return [text.replace("{dev}", stored.protocol.in_distribution or "") for text in definitions]


def test_note(summary: Summary, measures: Sequence[Measure]) -> str:
    options, counts = summary.options, _seed_counts(summary)
    basis = "on all seeds of each" if options.test == "welch" else "on the seeds that both have"
    sentences = [f"Differences from the baseline ({summary.title(options.against)}) are taken {basis}."]
    if family := _family(summary, measures):
        levels = ", ".join(f"{'*' * count} p < {level}" for count, level in enumerate(LEVELS, 1))
        sentences.append(
            f"Stars come from {TESTS[options.test]}, with Holm's correction over {family} in each column: {levels}."
        )
        sentences.append(TOO_FEW_SEEDS if 2 in counts else "")
    else:
        sentences.append("A test takes a method and the baseline with two seeds.")
    too_few = {
        f"{measure.summary.metric_title} on {measure.test_set}": None
        for measure in measures
        if summary.stored.has_too_few_rows(measure.test_set, options.test, measure.metric)
    }
    if names := list(too_few):
        sentences.append(f"Not tested, as a label or a group has fewer than {stats.FEWEST_ROWS} rows: {listed(names)}.")
    return " ".join(filter(None, sentences))


def warning_notes(summary: Summary, measures: Sequence[Measure]) -> list[str]:
    """Why a figure may mean less than it seems to."""
    stored = summary.stored
    grouped = (measure.test_set for measure in measures if measure.metric == "worst_group")
    sizes = {name: np.bincount(groups.slice_of_row).min() for name in grouped if (groups := stored.groups(name))}
    found = []
    if small := [f"{size} in {name}" for name, size in sizes.items() if size and size < SMALL_GROUP]:
        found.append(
            f"Worst-group accuracy is uncertain, and tends to be too low, where a group has fewer than {SMALL_GROUP} "
            f"rows. Rows in the smallest group: {', '.join(small)}."
        )
    return found + _hard_set_notes(stored, {measure.test_set: measure.title for measure in reversed(measures)})


def mark_notes(summary: Summary, *, in_cells: bool = True) -> list[str]:
    """Explain the marks on the entries' titles, and those `in_cells`."""
    found, marked = [], summary.entries * in_cells
    cells = [(entry.method, result) for entry in marked for result in entry.results.values()]
    if collapses := [_collapse(summary, entry.name) for entry in marked if entry.has_collapsed]:
        found.append(
            f"{Mark.COLLAPSED} Collapsed, and so not ranked: a run gave one label to {COLLAPSED_FROM:.0%} or more of "
            f"{summary.stored.protocol.in_distribution}. It stays in the mean. {'; '.join(collapses)}."
        )
    if any(result.one_class_runs and not result.collapsed_runs for _, result in cells):
        found.append(f"{Mark.ONE_CLASS} A run predicted one class for every row; it stays in the mean.")
    for method in (entry.method for entry in summary.entries if entry.method.oracle):
        chosen = "; ".join(f"{name}: {method.chosen[name]}" for name in summary.test_sets if name in method.chosen)
        found.append(
            f"{Mark.ORACLE} {method.title} has seen the test data: its setting is the best on each test set"
            f"{chosen and f' ({chosen})'}. It is neither ranked nor tested."
        )
    if any(result.has_seen and not method.oracle for method, result in cells):
        found.append(f"{Mark.SEEN} Tuning saw rows of this test set, so the figure is neither ranked nor tested.")
    for rows, mark in GROUP_MARKS.items():
        if any(entry.method.group_labels == rows for entry in summary.entries):
            found.append(f"{mark} Used the group labels of {rows} rows{' only' if rows == 'validation' else ''}.")
    if any(entry.has_idle_head for entry in summary.entries):
        found.append(
            f"{Mark.IDLE_HEAD} Its bias head has learned nothing, so the method had no shortcut to remove. "
            "The figure counts neither for nor against a paper's claim."
        )
    return found


def bias_head_notes(summary: Summary) -> list[str]:
    """Give each joint method's bias head's accuracy, beside that of its bias model alone."""
    stored, by_model = summary.stored, dict[str, list[str]]()
    for entry in summary.entries:
        if head := stored.bias_head(entry.name):
            alone = f"{stored.title(head.model)} has not run"
            if head.alone:
                alone = f"{summary.title(head.model)} has {in_percent(head.alone.accuracy):.1f}"
                alone += "" if head.alone.above_chance else " and is no better than chance"
            figure = f"{entry.method.title} {in_percent(head.skill.accuracy):.1f}{Mark.IDLE_HEAD * entry.has_idle_head}"
            by_model.setdefault(alone, []).append(figure)
    return [
        f"Accuracy of the bias heads on {stored.protocol.in_distribution}, where {alone}: {', '.join(figures)}."
        for alone, figures in by_model.items()
    ]


def left_out_notes(stored: Results) -> list[str]:
    """Name the methods whose inputs have changed since they ran."""
    names: dict[str, list[str]] = {}
    for name, inputs in stored.entries.left_out.items():
        changed = next((changed_input for changed_input, value in inputs.items() if value != UNKNOWN), "")
        kind, _, which = changed.partition("@")[0].partition(":")
        reason = _CHANGED.get(kind, "an earlier release did not record their inputs").format(which)
        names.setdefault(f"Left out until run again, as {reason}", []).append(name)
    return [f"{reason}: {', '.join(sorted(left_out))}." for reason, left_out in names.items()]


def _collapse(summary: Summary, method: str) -> str:
    runs = summary.stored.collapses(method).values()
    label, share = max(runs, key=lambda run: run[1])
    return f"{summary.title(method)}: {counted(len(runs), 'run')}, with up to {share:.0%} {label}"


def method_notes(summary: Summary) -> list[str]:
    titles: dict[str, list[str]] = {}
    for method in (entry.method for entry in summary.entries):
        imported = "Imported predictions, not trained by this recipe. Seeds are not paired with any other method's."
        imported += " Welch's test stands in for the paired one." if summary.options.test == "paired" else ""
        recipe = _own_recipe(method.recipe)
        unlike = "" if method.reference else summary.stored.why_unlike(method.name, summary.options.against)
        untested = unlike and f"Not tested against the baseline, as {unlike}."
        for sentence in filter(None, (method.caveat, method.selection, recipe, untested, imported * method.imported)):
            titles.setdefault(sentence, []).append(method.title)
    return [f"{', '.join(names)}: {sentence}" for sentence, names in titles.items()]


def _own_recipe(changes: Mapping[str, Any]) -> str:
    rates = {"lr": "learning rate", "head_lr": "heads' learning rate"}
    parts = [f"{text} {changes[name]:g}" for name, text in rates.items() if changes.get(name) is not None]
    parts += [counted(changes["epochs"], "epoch")] if "epochs" in changes else []
    return f"Trained with {listed(parts)}." if parts else ""


def _hard_set_notes(stored: Results, titles: Mapping[str, str]) -> list[str]:
    protocol, hard = stored.protocol, [name for name in stored.sets if name in titles and stored.kind(name) == "hard"]
    shortcut, subtracted = ("a simple model's", "such a") if protocol.single_text else ("claim-only", "a claim-only")
    constants = []
    for name in hard:
        counts = np.bincount(stored.sets[name].gold)
        label = stored.labels(name)[int(counts.argmax())]
        constants.append(f"{label} scores {in_percent(counts.max() / counts.sum()):.1f} on {titles[name]}")
    if not hard:
        return []
    return [
        f"A hard set is made of {shortcut} errors, which favours any method that subtracts {subtracted} model. "
        f"Always answering {', and '.join(constants)}.{_ON_PUBLISHED_HARD.get(protocol.task, '')}"
    ]
