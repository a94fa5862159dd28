"""CrossAug: contrastive data augmentation (Lee et al. 2021)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from methods.base import Generated, Generation, Method, Unavailable
from methods.pretrained.checkpoints import find_checkpoint, folder_digest
from methods.registry import register
from methods.settings import tunable
from tasks import InputError, Row, Task
from tasks.network import NotFetched

AUTHORS_GENERATOR = "minwhoo/bart-base-negative-claim-generation"


class ContrastiveRows(Generation):
    """Negate each supported claim, and mirror the change in its evidence where that can be done."""

    packages = ("nltk",)

    def added_rows(self) -> float:
        return 1.5  # on FEVER

    def negate(self, rows: Sequence[Row]) -> list[str]:
        raise NotImplementedError

    def fingerprint(self, task: Task) -> object:
        return _label_indices(task)

    def generate(self, rows: Sequence[Row], task: Task, seed: int) -> Generated:
        from methods.text.contrast import contrastive_rows

        supports, refutes = _label_indices(task)
        supported = [row for row in rows if row.label == supports]
        added = [
            contrastive_rows(row, negative, refutes)
            for row, negative in zip(supported, self.negate(supported), strict=True)
        ]
        if not any(added):
            raise Unavailable(f"The generator changed none of the {len(supported):,} claims.")
        sizes = [len(group) for group in added]
        return Generated(
            [row for group in added for row in group],
            note=f"Of {len(supported):,} supported claims, {sizes.count(3):,} gave three new rows, "
            f"{sizes.count(1):,} gave one, and {sizes.count(0):,} came back unchanged and were dropped.",
        )


class Seq2SeqRows(ContrastiveRows, name="crossaug-rows"):
    uses_gpu = True
    flops_per_row = 1e10  # BART-base with five beams
    generator: str = AUTHORS_GENERATOR
    beams: int = 5

    @cached_property  # so that it goes to the worker with the stage that is named after it
    def _local_revision(self) -> str | None:
        """A Hub model counts by its name alone, so that a machine with the cached rows needs no copy of it."""
        folder = Path(self.generator).expanduser()
        return folder_digest(folder) if folder.is_dir() else None

    def fingerprint(self, task: Task) -> object:
        return super().fingerprint(task), self._local_revision

    def check(self, task: Task) -> None:
        try:
            checkpoint = find_checkpoint(self.generator)
            from methods.text.seq2seq import load_generator

            load_generator(checkpoint)
        except NotFetched:  # a dry run, which lists it and generates nothing
            return
        except InputError as error:
            raise Unavailable(
                f"{error} Give a local copy with --set crossaug.generator=FOLDER, "
                "or run the rule-based variant crossaug-rules."
            ) from None

    def negate(self, rows: Sequence[Row]) -> list[str]:
        from methods.text.seq2seq import rewrite

        found = find_checkpoint(self.generator)
        planned = replace(found, revision=self._local_revision or found.revision)
        return rewrite([row.claim for row in rows], planned, self.beams)


class RuleRows(ContrastiveRows, name="crossaug-rules-rows"):
    def negate(self, rows: Sequence[Row]) -> list[str]:
        from methods.text.negation import negate_by_rule

        return negate_by_rule(rows)


class ContrastiveMethod(Method):
    shortcut, needs_pair = "the claim alone", True

    def check(self, task: Task, rows: Sequence[Row]) -> None:
        _label_indices(task)


@register("crossaug", title="CrossAug")
class CrossAug(ContrastiveMethod):
    """Add generated negative claims, and evidence edited to match them."""

    source = "authors' code"
    generator: str = AUTHORS_GENERATOR
    beams: int = tunable(5, minimum=1, maximum=100)

    def needs(self) -> dict[str, Generation]:
        return {"contrasts": Seq2SeqRows(self.generator, self.beams)}


@register("crossaug-rules", title="CrossAug-rules")
class CrossAugRules(ContrastiveMethod):
    """CrossAug with claims negated by rule. A variant of ours, not the published method."""

    source = "ours"
    caveat = "Claims are negated by rule, so this is not the published CrossAug."

    def needs(self) -> dict[str, Generation]:
        return {"contrasts": RuleRows()}


def _label_indices(task: Task) -> tuple[int, int]:
    if task.supports is None or task.refutes is None:
        raise Unavailable("It must know which labels are opposites. Set supports and refutes in the task file.")
    return task.labels.index(task.supports), task.labels.index(task.refutes)
