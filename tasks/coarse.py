"""A test set's labels, where each stands for one or more of the training labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from tasks.errors import InputError, unknown
from tasks.words import name_key

CoarseRule = Literal["argmax", "sum"]


@dataclass(frozen=True)
class CoarseLabels:
    names: tuple[str, ...]
    of_training_label: tuple[int, ...]  # positions in `names`
    rule: CoarseRule  # how scores for the training labels become an answer

    def members(self, label: int) -> list[int]:
        """The training labels that it stands for."""
        return [member for member, owner in enumerate(self.of_training_label) if owner == label]


def coarsen(
    spellings: Mapping[str, Sequence[str]], groups: Mapping[str, Sequence[str]], rule: CoarseRule
) -> CoarseLabels:
    """`spellings` has each training label's names. A label that is in none of the `groups` stays as it is."""
    owners: dict[str, str] = {}
    for name, members in groups.items():
        if not (name_key(name) and members):
            raise InputError(
                f"coarse_labels needs a name and at least one training label, and has {name!r} = {[*members]}."
            )
        for member in members:
            if member not in spellings:
                raise unknown("label", member, spellings)
            if owners.setdefault(member, name) != name:
                raise InputError(f"coarse_labels puts {member!r} under both {owners[member]!r} and {name!r}.")
    meanings = {name_key(name): owners.get(label, label) for label, names in spellings.items() for name in names}
    for name, members in groups.items():
        if meanings.setdefault(name_key(name), name) != name or (name in spellings and name not in members):
            raise InputError(f"coarse_labels makes {name!r} count as two labels.")
    names = tuple(dict.fromkeys(owners.get(label, label) for label in spellings))
    if len(names) < 2:
        raise InputError("coarse_labels must leave two or more labels.")
    return CoarseLabels(names, tuple(names.index(owners.get(label, label)) for label in spellings), rule)
