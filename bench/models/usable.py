"""Refuse a checkpoint whose model and tokeniser cannot classify rows together."""

import math
from collections.abc import Iterable
from typing import Any

from bench.models.encoder import is_decoder
from methods.pretrained.checkpoints import Checkpoint
from tasks import InputError, Row


def require_usable(checkpoint: Checkpoint, model: Any, tokenizer: Any, max_length: int, rows: Iterable[Row]) -> None:
    subject = f"The model {checkpoint.name}"
    causal = is_decoder(model) and not model.config.is_encoder_decoder
    if checkpoint.kept_outputs and (causal or tokenizer.cls_token is None or checkpoint.class_token_is_last):
        raise InputError(
            f"{subject} is a {checkpoint.tuned_as}. Only a BERT-like model or BART can keep its head. Test it with "
            "evaluate, or add --head new."
        )
    if not (checkpoint.kept_outputs or causal) and (model.config.is_encoder_decoder or tokenizer.cls_token is None):
        raise InputError(
            f"{subject} is not a BERT-like encoder with a classification token, and not a decoder such as Llama."
        )
    place, index = ("last", -1) if checkpoint.class_token_is_last else ("first", 0)
    pooled = tokenizer("a", "b")["input_ids"][index]
    if not is_decoder(model) and pooled not in (tokenizer.cls_token_id, tokenizer.bos_token_id):  # XLM's is its start
        raise InputError(
            f"{subject} classifies a row by its {place} token, but its tokeniser does not put the classification "
            "token there. Save the model with its own tokeniser."
        )
    if max_length > (limit := checkpoint.most_tokens()):
        raise InputError(f"{subject} cannot read {max_length} tokens, only {limit}. Lower --max-length.")
    if lacking := _without_embedding(model, tokenizer, rows):
        raise InputError(
            f"{subject} has no embedding for the token {lacking[0]!r} of its tokeniser's vocabulary. "
            "Call model.resize_token_embeddings(len(tokenizer)), and save the model again."
        )


def _without_embedding(model: Any, tokenizer: Any, rows: Iterable[Row]) -> list[str]:
    """List the tokens that the model would fail on. Gemma's for images counts only if a row spells it."""
    size = getattr(model.config.get_text_config(), "vocab_size", math.inf)
    lacking = {token for token, number in tokenizer.get_vocab().items() if number >= size}
    special = {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}
    spare = lacking & special - {tokenizer.pad_token, tokenizer.cls_token, tokenizer.sep_token, tokenizer.unk_token}
    spelled = {token for row in rows for token in spare if token in row.claim or token in row.evidence_text}
    return sorted(lacking - spare | spelled)
