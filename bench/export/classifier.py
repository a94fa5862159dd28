"""Turn an encoder and its linear head into the stock transformers classifier of that family."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from bench.models.classifier import FIRST_TEXT, Classifier
from bench.models.encoder import Encoder
from bench.models.kept_head import with_last_layer
from bench.models.model import Model
from bench.models.tokens import TokenCache
from methods import PAIR, Head, Method, linear_head
from methods.base import Array
from tasks import Row

_TOLERANCE = 1e-3


def is_plain(method: Method, architecture: str) -> bool:
    """Whether all that the method does differently happens in training."""
    decides_by_pair = method.trains and type(method).decide is Method.decide
    return architecture == "cls" and decides_by_pair and method.network().get("pair") == Head(PAIR, linear_head)


@torch.no_grad()
def stock_classifier(model: Model, labels: Sequence[str], tokens: TokenCache, rows: Sequence[Row]) -> Any | None:
    """None unless the family has a classifier that is shown to give the model's logits on `rows`."""
    head = next(layer for layer in model.network.heads["pair"].modules() if isinstance(layer, nn.Linear))
    if model.encoder.last_layer:
        stock = with_last_layer(model.encoder.model, head)
        stock.config.update(_named(labels))
    elif (stock := _of_its_family(model.encoder, head, labels)) is None:
        return None
    stock.config.update({} if tokens.first == "text" else {FIRST_TEXT: tokens.first})
    ours, theirs = model.predict(rows, tokens)["pair"], classifier_logits(stock, tokens, rows)
    return stock if np.allclose(ours, theirs, rtol=0, atol=_TOLERANCE) else None


def _named(labels: Sequence[str]) -> dict[str, Any]:
    return {"id2label": dict(enumerate(labels)), "label2id": {label: index for index, label in enumerate(labels)}}


def _of_its_family(trained: Encoder, head: nn.Linear, labels: Sequence[str]) -> Any | None:
    from transformers import MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING, AutoModelForSequenceClassification

    encoder = trained.model
    # A decoder's stock head has no bias, and so cannot hold ours.
    if trained.is_decoder or type(encoder.config) not in MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING:
        return None
    (config := copy.deepcopy(encoder.config)).update(_named(labels))
    stock = AutoModelForSequenceClassification.from_config(config).eval()
    stock.base_model.load_state_dict(encoder.state_dict(), strict=False)  # RoBERTa's has its pooler in the head
    body = set(stock.base_model.modules())
    layers = [layer for layer in stock.modules() if isinstance(layer, nn.Linear) and layer not in body]
    try:
        _fill(layers, head, getattr(getattr(encoder, "pooler", None), "dense", None))
    except (RuntimeError, ValueError, TypeError):  # a head of another shape
        return None
    return stock


def _fill(layers: list[nn.Linear], head: nn.Linear, pooler: nn.Linear | None) -> None:
    if len(layers) == 1:
        layers[0].load_state_dict(head.state_dict())
        return
    hidden, last = layers
    if pooler is not None:
        hidden.load_state_dict(pooler.state_dict())
        last.load_state_dict(head.state_dict())
        return
    # DistilBERT and ELECTRA add a hidden layer that we did not train. For their ReLU and GELU, f(x) - f(-x) = x.
    classes = head.out_features
    for parameter in (*hidden.parameters(), *last.parameters()):
        parameter.zero_()
    hidden.weight[: 2 * classes] = torch.cat([head.weight, -head.weight])
    hidden.bias[: 2 * classes] = torch.cat([head.bias, -head.bias])
    last.weight[:, : 2 * classes] = torch.cat([torch.eye(classes), -torch.eye(classes)], dim=1)


def classifier_logits(stock: Any, tokens: TokenCache, rows: Sequence[Row]) -> Array:
    """By the stock tokeniser and forward pass, as a user of transformers would get them."""
    return Classifier(stock, tokens.tokenizer, tokens.first, tokens.max_length).logits(rows)
