"""The weak learner (Sanh et al. 2021)."""

from methods.bias.base import BiasModel, register_bias


@register_bias("weak", title="Weak learner")
class WeakLearner(BiasModel):
    """Fine-tune a small encoder on claim and evidence. It is too small to learn its training rows by heart."""

    argument = "model"
    model: str = "google/bert_uncased_L-2_H-128_A-2"

    @property
    def encoder(self) -> str:
        return self.model
