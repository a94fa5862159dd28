"""What is stored about an experiment's data and recipe, so that a report needs neither."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from bench.judging.predictions import is_right
from bench.names import DEFAULT_TERMS, PUBLISHED_HARD_SET, SetKind
from bench.planning.stages import Experiment, Stage
from bench.store.scores import Protocol, ScoreStore, newest_inputs
from bench.store.stages import StageStore
from bench.store.texts import save_texts
from tasks.files import digest
from tasks.splits import Split, Subset, TaskData


def describe_protocol(experiment: Experiment, data: TaskData) -> Protocol:
    """`data` is the experiment's, with whichever derived test sets are known by now."""
    return replace(
        describe_data(data),
        id=experiment.protocol_id,
        encoder=experiment.encoder.name,
        terms=DEFAULT_TERMS | experiment.training_terms,
        preset=experiment.preset,
        inputs=experiment.keys.data_inputs,
        planted=experiment.planted.description if experiment.planted else {},
    )


def describe_data(data: TaskData) -> Protocol:
    """The protocol of a table for which nothing is trained. Without training rows, the first set gives the shares."""
    task = data.task
    sets: dict[str, Split | Subset] = {**data.tests, **data.subsets}
    described = {name: _described(sets[name], kind_of(data, name)) for name in task.test | sets if name in sets}
    for (name, kind), content in _breakdowns(data).items():
        described[name][kind] = digest(content)
    for name, spec in task.test.items():
        if name in described and (column := (task.train if spec.held_out else spec).id):
            described[name]["id_column"] = column
    counts = Counter(row.label for row in data.train.rows or next(iter(data.tests.values())).rows)
    return Protocol(
        id=digest([split.digest for split in data.tests.values()])[:8],
        task=task.name,
        title=task.title or task.name,
        synthetic=task.synthetic,
        labels=list(task.labels),
        majority_label=max(sorted(counts), key=counts.__getitem__),
        train_origin=data.train.origin,
        train_rows=len(data.train.rows),
        available_train_rows=len(data.whole_train),
        encoder="",
        terms={"architecture": "cls", **DEFAULT_TERMS},
        test_sets=described,
        last_run=datetime.now(UTC).isoformat(timespec="microseconds"),
        train_label_counts=[counts[label] for label in range(len(task.labels))],
        max_test=data.max_test,
        caption=task.caption,
        coarse_rule=task.coarse_rule,
        in_distribution=task.in_distribution if task.in_distribution in sets else None,
        single_text=task.single_text,
    )


def kind_of(data: TaskData, name: str) -> SetKind:
    return "hard" if name in data.tests and PUBLISHED_HARD_SET in data.tests[name].origin else data.kind_of(name)


def _described(test_set: Split | Subset, kind: SetKind) -> dict[str, str]:
    described = {"digest": test_set.digest, "origin": test_set.origin, "kind": kind}
    if isinstance(test_set, Subset) and test_set.bias_model:
        described["bias_model"] = test_set.bias_model
    return described


def with_earlier_neutral_sets(protocol: Protocol, planned: Collection[str], store: ScoreStore) -> Protocol:
    """Keep the neutral set of an earlier run's bias model for as long as the table shows that model.

    `planned` are the entries of this run, whose sets have just been made anew.
    """
    records = store.records(protocol, skip_damaged=True)
    newest = newest_inputs(records) | protocol.inputs
    last = {record.name: record for record in records if record.name not in planned}
    shown = {name for name, record in last.items() if not record.outdated_inputs(newest)}
    stored = (other for other in store.protocols(protocol.task, skip_damaged=True) if other.id == protocol.id)
    earlier = {
        name: described
        for other in stored
        for name, described in other.test_sets.items()
        if described.get("bias_model") in shown and name not in protocol.test_sets
    }
    return replace(protocol, test_sets=protocol.test_sets | earlier)


def with_encoder_subsets(data: TaskData, claim_only: Stage, stages: StageStore) -> TaskData:
    """Add the test sets that are made of a claim-only encoder's errors."""
    subsets = dict(data.subsets)
    for name, spec in data.task.test.items():
        if parent := spec.missed_by_encoder:
            split = data.tests[parent]
            logits = stages.outputs(claim_only, split.text_digest, [split.text_digest]).logits["claim"]
            if missed := np.flatnonzero(~is_right(logits, split)).tolist():
                origin = f"{parent} rows that a claim-only encoder of another seed misses"
                subsets[name] = Subset(parent, missed, digest([split.digest, missed]), origin)
    return replace(data, subsets=subsets)


def save_sets(data: TaskData, store: ScoreStore) -> None:
    for split in data.tests.values():
        numbers: dict[str, int] = {}  # a cluster's name may be a claim, and stored runs hold no text
        content = {
            "labels": data.task.labels,
            "ids": [row.id for row in split.rows],
            "gold": split.gold,
            "clusters": [numbers.setdefault(row.cluster, len(numbers)) for row in split.rows],
            "text_digest": split.text_digest,
        }
        if split.coarse:
            content |= {"labels": split.coarse.names, "of_training_label": split.coarse.of_training_label}
        store.save_set(split.digest, content)
        save_texts(split.digest, split.rows)
    for subset in data.subsets.values():
        store.save_set(subset.digest, {"parent": data.tests[subset.parent].digest, "positions": subset.positions})
    for breakdowns in _breakdowns(data).values():
        store.save_set(digest(breakdowns), breakdowns)


def _breakdowns(data: TaskData) -> dict[tuple[str, str], dict[str, object]]:
    """Each test set's slices and groups, stored apart from it so that changing them starts no new protocol."""
    found = {}
    for name in data.tests | data.subsets:
        if name in data.task.test and data.task.test[name].slices:
            found[name, "slices"] = data.breakdowns(name)
        if groups := data.groups(name):
            found[name, "groups"] = [groups]
    return {key: {"breakdowns": [breakdown._asdict() for breakdown in breakdowns]} for key, breakdowns in found.items()}
