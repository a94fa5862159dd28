"""Rewrite claims with a sequence-to-sequence model."""

from collections.abc import Sequence
from typing import Any

from transformers import AutoModelForSeq2SeqLM

from methods.pretrained.checkpoints import Checkpoint
from methods.pretrained.devices import best_device
from methods.text.progress import with_progress
from tasks.errors import InputError, first_line

_BATCH_SIZE = 32
_MAX_INPUT_TOKENS = 128
_MAX_NEW_TOKENS = 64


def load_generator(checkpoint: Checkpoint) -> tuple[Any, Any]:
    """The model and its tokeniser."""
    if not checkpoint.config.get("is_encoder_decoder"):
        raise InputError(f"The generator {checkpoint.name} is not a sequence-to-sequence model.")
    try:
        return checkpoint.model(AutoModelForSeq2SeqLM).eval(), checkpoint.tokenizer()
    except InputError:
        raise
    except Exception as error:  # transformers raises many unrelated kinds
        raise InputError(f"The generator {checkpoint.name} cannot be loaded: {first_line(error)}.") from None


def rewrite(claims: Sequence[str], checkpoint: Checkpoint, beams: int) -> list[str]:
    """Decode each different claim once, in batches of like length."""
    device = best_device()
    model, tokenizer = load_generator(checkpoint)
    model.to(device)
    decoding = {"num_beams": beams, "do_sample": False, "num_return_sequences": 1}
    if not (model.generation_config.max_length or model.generation_config.max_new_tokens):
        decoding["max_new_tokens"] = _MAX_NEW_TOKENS  # the library's 20 would cut claims short

    distinct = sorted(set(claims), key=lambda claim: (len(claim), claim))
    rewritten: dict[str, str] = {}
    for start in with_progress(range(0, len(distinct), _BATCH_SIZE)):
        batch = distinct[start : start + _BATCH_SIZE]
        inputs = tokenizer(batch, padding=True, truncation=True, max_length=_MAX_INPUT_TOKENS, return_tensors="pt")
        tokens = model.generate(
            inputs["input_ids"].to(device), attention_mask=inputs["attention_mask"].to(device), **decoding
        )
        rewritten.update(zip(batch, tokenizer.batch_decode(tokens, skip_special_tokens=True), strict=True))
    return [rewritten[claim].strip() for claim in claims]
