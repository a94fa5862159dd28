"""Tiny random models of the families that differ most from BERT."""

from tokenizers.pre_tokenizers import ByteLevel
from tokenizers.processors import TemplateProcessing
from transformers import GPT2Tokenizer

from tests.support import save_encoder

# Its middle layer sees two tokens to each side, which is less than any row.
MODERNBERT = {"local_attention": 4, "num_hidden_layers": 3, "global_attn_every_n_layers": 2}
MODERNBERT |= {"cls_token_id": 2, "sep_token_id": 3, "bos_token_id": 2, "eos_token_id": 3}


def save_decoder(folder, family):
    """Its tokeniser reads bytes, and has neither a separator nor a padding token. Llama's starts each text."""
    tokens = ["<|endoftext|>", *sorted(ByteLevel.alphabet())]
    sizes = {"vocab_size": len(tokens), "num_key_value_heads": 1, "head_dim": 8}
    save_encoder(folder, family, **sizes, pad_token_id=None, bos_token_id=0, eos_token_id=0)
    for path in folder.glob("tokenizer*"):
        path.unlink()
    tokenizer = GPT2Tokenizer(vocab={token: index for index, token in enumerate(tokens)}, merges=[])
    if family == "llama":
        tokenizer.backend_tokenizer.post_processor = TemplateProcessing("s $A", "s $A s $B", [("s", 0)])
    tokenizer.save_pretrained(folder)
    return folder
