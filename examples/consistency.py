import random
from collections.abc import Sequence

from torch import Tensor

from methods import PAIR, Batch, Head, Heads, Method, Needed, Row, TrainingSet, register, tunable


@register("consistency", title="Consistency")
class Consistency(Method):
    """Cross-entropy, plus a penalty if the answer changes when the claim loses a few words."""

    weight: float = tunable(1.0, [0.5, 1, 2], minimum=0)

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        claims = (" ".join(word for word in row.claim.split() if random.random() > 0.1) for row in rows)
        noisy = [row._replace(claim=claim) for row, claim in zip(rows, claims, strict=True)]
        return TrainingSet(rows, variants={"noisy": noisy})

    def network(self) -> dict[str, Head]:
        # The pair's own classifier, on the variant. On PAIR.again(), and without `prepare`, this is R-Drop.
        return super().network() | {"noisy": Head(PAIR.of("noisy"), "pair")}

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        first, second = heads["pair"].log_softmax(-1), heads["noisy"].log_softmax(-1)
        symmetric_kl = ((first.exp() - second.exp()) * (first - second)).sum(-1) / 2
        return super().loss(heads, batch) + self.weight * symmetric_kl
