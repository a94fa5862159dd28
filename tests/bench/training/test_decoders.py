import pytest
import torch

from bench.models.batches import lay_out
from bench.models.encoder import Encoder, load_model
from bench.models.tokens import TokenCache
from methods.pretrained.checkpoints import find_checkpoint
from tasks import Row
from tests.bench.training.families import save_decoder
from tests.support import save_encoder, town_rows


@pytest.mark.parametrize(("family", "start"), [("gpt2", ""), ("qwen3", ""), ("llama", "<|endoftext|>")])
def test_a_line_break_ends_each_text_however_it_is_cut(tmp_path, family, start):
    tokenizer = find_checkpoint(str(save_decoder(tmp_path / family, family))).tokenizer()

    def shown(first, claim, *evidence):
        (example,) = TokenCache(tokenizer, 10 + bool(start), first).of([Row("", claim, evidence, 0)], "pair")
        return tokenizer.decode(example[0].tolist())

    assert shown("claim", "Ada", "Bo") == f"{start}Ada\nBo\n"
    assert shown("evidence", "Ada", "Bo lives in Cork") == f"{start}Bo li\nAda\n"
    assert shown("text", "Bo lives in Cork") == f"{start}Bo lives \n"
    assert shown("text", "") == f"{start}\n"


@pytest.mark.parametrize("family", ["gpt2", "qwen3", "llama"])
def test_a_padded_row_is_encoded_as_the_last_token_of_its_text_alone(tmp_path, family):
    checkpoint = find_checkpoint(str(save_decoder(tmp_path / family, family)))
    model, tokens = load_model(checkpoint).eval(), TokenCache(checkpoint.tokenizer(), 128, "claim")
    examples = tokens.of(town_rows(4), "pair")
    assert len({example.shape[1] for example in examples}) == 4
    pooled = Encoder(model)(*map(torch.from_numpy, lay_out(examples, packed=False, pad_id=tokens.pad_id))).pooled
    alone = [model(torch.from_numpy(example[:1]).long()).last_hidden_state[0, -1] for example in examples]
    torch.testing.assert_close(pooled, torch.stack(alone), rtol=0, atol=1e-5)


def test_what_cannot_be_a_classifier_is_refused_before_training(run, out, tmp_path):
    result = run("--methods", "bert", "--model", save_decoder(tmp_path / "gpt", "gpt2"), "--architecture", "kernelgat")
    assert "KernelGAT needs an encoder whose classification token is first, and gpt is a decoder" in result.err
    result = run("--methods", "bert", "--model", save_encoder(tmp_path / "t5", "t5", d_kv=8, d_ff=8))
    assert "and not a decoder such as Llama" in result.err
    assert not out.exists()
