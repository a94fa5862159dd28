"""Easy data augmentation (Wei and Zou 2019)."""

from collections.abc import Sequence

from methods.base import Generated, Generation, Method
from methods.registry import register
from methods.settings import tunable
from tasks import Row, Task


class EdaRows(Generation, name="eda-rows"):
    per_seed = True  # the luck of the draw is part of the method's variance
    packages = ("nlpaug", "nltk")
    alpha: float = 0.1
    n_aug: int = 1

    def added_rows(self) -> float:
        return self.n_aug

    def fingerprint(self, task: Task) -> object:
        return task.thesaurus

    def check(self, task: Task) -> None:
        from methods.text.thesaurus import require_wordnet

        if not task.thesaurus:
            require_wordnet()

    def generate(self, rows: Sequence[Row], task: Task, seed: int) -> Generated:
        from methods.text.eda_operations import vary
        from methods.text.thesaurus import synonym_lookup

        variants = vary([row.claim for row in rows], synonym_lookup(task), self.alpha, self.n_aug, seed)
        return Generated(
            [row._replace(claim=claim) for row, claims in zip(rows, variants, strict=True) for claim in claims]
        )


@register("eda", title="EDA")
class Eda(Method):
    """Add copies of each row whose claim has words replaced, inserted, swapped or deleted."""

    source = "authors' code"
    alpha: float = tunable(0.1, [0.05, 0.1], minimum=0, maximum=1)
    n_aug: int = tunable(1, [1, 2, 4], minimum=1, maximum=100)

    def needs(self) -> dict[str, Generation]:
        return {"variants": EdaRows(self.alpha, self.n_aug)}
