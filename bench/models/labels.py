"""Match another system's labels to a task's."""

from collections.abc import Sequence

from bench.request import listed
from tasks.errors import InputError, unknown
from tasks.reading.labels import opposites
from tasks.spec import Task
from tasks.words import name_key


def read_order(typed: str | None, labels: Sequence[str], flag: str) -> dict[str, str]:
    """Our label for each of the system's, from `a,b` for its 0 and 1, or from `yes=a,no=b`."""
    known, order = {name_key(label): label for label in labels}, {}
    for position, item in enumerate(items := listed([typed or ""])):
        theirs, _, ours = ("", "", item) if name_key(item) in known else item.rpartition("=")
        if name_key(ours) not in known:
            raise unknown(f"label in {flag}", ours, labels)
        order[name_key(theirs) or str(position)] = known[name_key(ours)]
    if len(order) < len(items):
        raise InputError(f"{flag} names one of the system's labels twice.")
    return order


def known_labels(task: Task, typed: str | None = None) -> dict[str, str]:
    """The task's label, or a test set's coarser one, for the key of each name. `typed` is the value of --labels."""
    coarse = {name_key(label): label for split in task.test.values() for label in split.coarse_labels}
    known = coarse | {name_key(name): label for label, names in task.spellings.items() for name in names}
    return known | read_order(typed, list(dict.fromkeys([*task.labels, *coarse.values()])), "--labels")


def match_labels(
    model: str, labels: Sequence[str], task: Task, typed: str | None = None, *, shared: bool = False
) -> list[str | None]:
    """Our label for each of a classifier's, or None. Several may share one.

    Without --labels, it refuses labels that are left over on both sides, since they may be two names for one thing.
    If the flag is `shared` with other models, this one takes only its own part.
    """
    names, positions = list(map(name_key, labels)), list(map(str, range(len(labels))))
    by_name, known = known_labels(task), known_labels(task, typed)
    given = read_order(typed, list(known.values()), "--labels")
    keys = positions if given.keys() - set(names) and given.keys() <= set(positions) else names
    if shared and (keys is names or by_name.keys() & names):
        keys, given = names, {key: ours for key, ours in given.items() if key in names}
    if strange := [key for key in given if key not in keys]:
        raise unknown(f"label of {model} in --labels", strange[0], labels)
    matched = [given.get(key) or by_name.get(name) for key, name in zip(keys, names, strict=True)]
    lacking = [label for label in task.labels if label not in matched]
    if len(set(matched) - {None}) < 2 or (lacking and None in matched and not given):
        spare = [label for label, ours in zip(labels, matched, strict=True) if not ours]
        pairs = zip(opposites(spare), (task.supports, task.refutes), strict=True)
        hint = [f"{theirs}={ours}" for theirs, ours in pairs if theirs and ours in lacking]
        example = ",".join(hint or [f"{label}=..." for label in (spare or labels)[:3]])
        raise InputError(
            f"{model} has the labels {', '.join(labels[:12])}, and {task.name} has {', '.join(task.labels[:12])}. "
            f"Say which mean the same, as in --labels {example!r}."
        )
    return matched
