"""An encoder with a method's heads on it."""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from bench.training.batches import Inputs, layout_of, on_device
from bench.training.encoder import Encoder
from methods import Head
from methods.base import Array
from methods.heads import Network, views_of


class Model(nn.Module):
    def __init__(
        self, encoder: Encoder, heads: Mapping[str, Head], classes: int, seed: int, device: torch.device
    ) -> None:
        super().__init__()
        self.encoder, self.device = encoder, device
        self.views = views_of(heads)
        self.network = Network(heads, encoder.width, classes, seed)
        self.bf16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        self.to(device)

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        encodings: dict[str, Tensor] = {}
        for view in self.views:
            with (
                torch.set_grad_enabled(torch.is_grad_enabled() and view.trains_encoder),
                torch.autocast("cuda", torch.bfloat16, enabled=self.bf16, cache_enabled=False),  # no cache in a graph
            ):
                encodings[view.text] = self.encoder(*layout_of(inputs, view)).float()
        return self.network(encodings)  # in fp32: methods subtract logits and probabilities that lie close together

    @torch.no_grad()
    def predict(self, batches: Iterable[Inputs]) -> dict[str, Array]:
        """Every head's logits."""
        self.eval()
        parts = [self(on_device(inputs, self.device)) for inputs in batches]
        logits = {name: torch.cat([part[name] for part in parts]).cpu().numpy() for name in parts[0]}
        if not all(np.isfinite(values).all() for values in logits.values()):
            raise FloatingPointError("The trained model gives logits that are not finite. Try a lower --lr.")
        return logits
