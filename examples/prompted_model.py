"""Does a prompted language model lean on a shortcut? Run: python examples/prompted_model.py [DATA_DIR]"""

import sys

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import bench

NAME = "google/flan-t5-small"
PROMPT = "Review: {}\nWas the service positive or negative?"
tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModelForSeq2SeqLM.from_pretrained(NAME)


@torch.inference_mode()
def flan_t5(reviews: list[str]) -> list[str]:
    prompts = tokenizer([PROMPT.format(review) for review in reviews], padding=True, return_tensors="pt")
    return tokenizer.batch_decode(model.generate(**prompts, max_new_tokens=2), skip_special_tokens=True)


flan_t5.revision = f"{NAME} {PROMPT}"  # its answers are stored, and reused for as long as this stays the same
print(bench.evaluate(flan_t5, task="cebab", data_dir=sys.argv[1] if sys.argv[1:] else None))
