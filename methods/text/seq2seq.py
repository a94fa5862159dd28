"""Rewrite claims with a sequence-to-sequence model."""

from collections.abc import Sequence

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from tasks.checkpoints import Checkpoint

_BATCH_SIZE = 32
_MAX_INPUT_TOKENS = 128
_MAX_NEW_TOKENS = 64


def rewrite(claims: Sequence[str], checkpoint: Checkpoint, beams: int) -> list[str]:
    """Decode each different claim once, in batches of like length."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = checkpoint.load(AutoTokenizer.from_pretrained)
    model = checkpoint.load(AutoModelForSeq2SeqLM.from_pretrained, dtype=torch.float32).to(device).eval()
    decoding = {"num_beams": beams, "do_sample": False, "num_return_sequences": 1}
    if not (model.generation_config.max_length or model.generation_config.max_new_tokens):
        decoding["max_new_tokens"] = _MAX_NEW_TOKENS  # the library's 20 would cut claims short

    distinct = sorted(set(claims), key=lambda claim: (len(claim), claim))
    rewritten: dict[str, str] = {}
    for start in range(0, len(distinct), _BATCH_SIZE):
        batch = distinct[start : start + _BATCH_SIZE]
        inputs = tokenizer(batch, padding=True, truncation=True, max_length=_MAX_INPUT_TOKENS, return_tensors="pt")
        tokens = model.generate(
            inputs["input_ids"].to(device), attention_mask=inputs["attention_mask"].to(device), **decoding
        )
        rewritten.update(zip(batch, tokenizer.batch_decode(tokens, skip_special_tokens=True), strict=True))
    return [rewritten[claim].strip() for claim in claims]
