"""An encoder with a method's heads on it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, cast

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from bench.models.batches import Batcher, Inputs, layout_of, on_device
from bench.models.bias_heads import heads_of
from bench.models.encoder import Encoder
from bench.models.tokens import TokenCache
from methods import PAIR, Head, Method, View, linear_head
from methods.base import Array
from methods.heads import NO_EVIDENCE, Encodings, Network, views_of
from methods.pretrained.devices import best_device
from tasks import Row

_CPU_TOKENS, _GPU_TOKENS = 4096, 16384  # in a batch of an evaluation
KnownEncodings = dict[object, list[Encodings]]
"""The encodings of each batch, by the text and the rows that were read."""


class Model(nn.Module):
    def __init__(
        self,
        encoder: Encoder,
        heads: Mapping[str, Head],
        classes: int,
        seed: int,
        device: torch.device,
        bf16: bool = False,
    ) -> None:
        super().__init__()
        self.encoder, self.device, self.bf16 = encoder, device, bf16
        self.views = views_of(heads)
        self._read = [head.reads for head in heads.values() if isinstance(head.reads, View)]
        self.network = Network(heads, encoder.width, classes, seed)
        for name, head in heads.items():
            if encoder.last_layer and head.build is linear_head and (name == "pair" or head.reads == NO_EVIDENCE):
                encoder.last_layer.copy_to(self.network.heads[name])
        self.known: KnownEncodings | None = None  # shared among models whose encoder is the same, and stays so
        self.to(device)

    def encode(self, inputs: Inputs, views: Sequence[View] = ()) -> Encodings:
        """In fp32, as the heads are: methods subtract logits and probabilities that lie close together."""
        encodings: dict[str, Tensor | tuple[Tensor, ...]] = {}
        for view in views or self.views:
            depths = [read.depth for read in self._read if read.text == view.text]
            pools = None in depths or view.text in ("pair", "sentences")  # `features` and KernelGAT read it too
            with (
                torch.set_grad_enabled(torch.is_grad_enabled() and view.trains_encoder),
                # A graph cannot hold autocast's cache.
                torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False) if self.bf16 else nullcontext(),
            ):
                pooled, tokens = self.encoder(*layout_of(inputs, view), [*filter(None, depths)], pooled=pools)
            encodings[view.key] = pooled = pooled.float()
            graph = (pooled, inputs["claim lengths"], inputs["sentence counts"]) if view.text == "sentences" else ()
            for depth, (states, present) in tokens.items():
                encodings[view.tokens(depth).key] = (states.float() * present[..., None], present, *graph)
        return encodings

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        return self.network(self.encode(inputs))

    @torch.no_grad()
    def evaluate(self, rows: Sequence[Row], tokens: TokenCache) -> dict[str, Tensor]:
        """Every head's output for each row, on the model's device.

        It goes text by text, since rows that differ often share their claim or their evidence. There is no dropout,
        and a row stands for its variants, so their heads read the row's own encoding.
        """
        own_keys = {read.key: read.of("").key for read in self._read}

        def heads_on(encodings: Encodings) -> dict[str, Tensor]:
            return self.network({key: encodings[own] for key, own in own_keys.items() if own in encodings}, {})

        outputs: dict[str, Tensor] = {}
        for text in dict.fromkeys(view.text for view in self.views):
            outputs |= self._by_row(heads_on, View(text), rows, tokens)
        return self.network({}, outputs)

    def features(self, rows: Sequence[Row], tokens: TokenCache) -> Array:
        """Each row's pooled encoding of the pair."""
        if PAIR.text not in (view.text for view in self.views):
            raise ValueError("features() gives the encoding of the pair, which none of these heads reads")
        pooled = self._by_row(lambda encodings: {"": cast(Tensor, encodings[PAIR.key])}, PAIR, rows, tokens)
        return pooled[""].cpu().numpy()

    @torch.no_grad()
    def _by_row(
        self, compute: Callable[[Encodings], dict[str, Tensor]], view: View, rows: Sequence[Row], tokens: TokenCache
    ) -> dict[str, Tensor]:
        self.eval()
        batcher = Batcher(tokens, [view], packed=self.encoder.packed)
        batches, places = batcher.evaluation(rows, _CPU_TOKENS if self.device.type == "cpu" else _GPU_TOKENS)
        encoded: Iterable[Encodings] = (self.encode(on_device(inputs, self.device), [view]) for inputs in batches)
        if self.known is not None and not any(read.depth for read in self._read):  # token states would be too large
            key = view.text, tuple((row.claim, row.evidence) for row in rows)
            encoded = self.known[key] = self.known.get(key) or list(encoded)
        parts = list(map(compute, encoded))
        order = torch.from_numpy(places).to(self.device)
        return {name: torch.cat([part[name] for part in parts])[order] for name in parts[0]}

    def predict(self, rows: Sequence[Row], tokens: TokenCache) -> dict[str, Array]:
        logits = {name: values.cpu().numpy() for name, values in self.evaluate(rows, tokens).items()}
        if not all(np.isfinite(values).all() for values in logits.values()):
            raise FloatingPointError("The trained model gives logits that are not finite. Try a lower --lr.")
        return logits

    def weights(self) -> bytes:
        """As safetensors: the stock model's names under "encoder.model.", and the heads' under "network."."""
        copies = {name: value.to("cpu", copy=True).contiguous() for name, value in self.state_dict().items()}
        return safetensors.torch.save(copies)  # which refuses the shared memory of heads that share a module

    def load_weights(self, weights: bytes, *, strict: bool = True) -> None:
        """Unless `strict`, they may be another method's, of which it takes the encoder and the heads that it shares."""
        self.load_state_dict(safetensors.torch.load(weights), strict=strict)


def build_model(stock: Any, method: Method, classes: int, architecture: str, bias_head: str = "pooled") -> Model:
    """A method's untrained model around a transformers encoder, on the best device and in fp32."""
    return Model(Encoder(stock), heads_of(method, architecture, bias_head), classes, 0, best_device())
