"""The baseline."""

from methods.base import Method
from methods.registry import register


@register("bert", title="BERT")
class Baseline(Method):
    """Fine-tune on claim and evidence with cross-entropy, and no debiasing."""

    source = "authors' code"
