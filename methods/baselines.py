"""The baseline, and its two forms for a model that keeps its head."""

from collections.abc import Sequence

from methods.base import Method, Unavailable
from methods.registry import register
from tasks import Row, Task


@register("bert", title="BERT")
class Baseline(Method):
    """Fine-tune on claim and evidence with cross-entropy, and no debiasing."""

    source = "authors' code"

    def for_task(self, task: Task) -> Method:
        return AsGiven() if task.recipe.head == "kept" and type(self) is Baseline else self


class AsGiven(Baseline, name="bert"):
    title = "As given"
    caveat = (
        "The model with its own head and no training. We do not know what it was trained on. DFR, AFR and CLEVER "
        "leave its encoder too, so epochs and rates do not apply to them, and a gain speaks of this model alone. "
        "It gives one result for all seeds, as do AFR and, by default, CLEVER. So their tests count only the noise of "
        "the test rows."
    )

    def recipe_changes(self) -> dict[str, float]:
        return {"epochs": 0}


@register("fine-tuned", title="Fine-tuned")
class FineTuned(Method):
    """Train a classifier further with its own head, and no debiasing."""

    source = "ours"

    def check(self, task: Task, rows: Sequence[Row]) -> None:
        require_kept_head(task)


def require_kept_head(task: Task) -> None:
    if task.recipe.head != "kept":
        raise Unavailable("It needs a --model that is a classifier with the task's labels.")
