"""Tokenisers as they are published: each trains as its model expects, or is refused by name."""

import json
import shutil

import pytest
import sentencepiece
import torch
from tokenizers.processors import TemplateProcessing
from transformers import AutoTokenizer, PreTrainedTokenizerFast, XLNetConfig, XLNetModel, XLNetTokenizer

import bench
from bench.models.batches import lay_out
from bench.models.encoder import Encoder, load_model
from bench.models.tokens import TokenCache, mostly_unknown
from bench.training.fast.encoder import inspect_encoder
from methods.pretrained.checkpoints import find_checkpoint
from tasks import InputError, Row
from tests.bench.cli.test_export import PAIRS, stock_logits
from tests.support import WORDS, json_lines, run_records, save_encoder, town_records, town_rows

THAI = "วันนี้ไก่ซื้อไข่"


@pytest.fixture
def export(run, cli, task_file, out, tmp_path):
    """Train the baseline on an encoder, and give the folder of an export that predicts as it was scored."""

    def call(encoder):
        result = run("--methods", "bert", "--model", encoder, "--max-train", 16, "--keep-weights")
        assert result.status == 0, result.err
        where = "--task", task_file, "--out", out, "--model", encoder, "--to", tmp_path / "model"
        assert "are those scored" in cli("export", "bert", *where, "--executor", "inline").out
        return tmp_path / "model"

    return call


def scores(folder):
    return torch.tensor([list(prediction.scores.values()) for prediction in bench.load_predictor(folder)(PAIRS)])


def test_a_sentencepiece_file_alone_is_a_tokeniser(export, tmp_path):
    folder = save_encoder(tmp_path / "deberta", "deberta-v2", vocab_size=64, type_vocab_size=0, pooler_hidden_size=16)
    for path in folder.glob("tokenizer*"):
        path.unlink()
    special = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3, "user_defined_symbols": ["[MASK]"]}
    special |= {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    with (folder / "spm.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(WORDS), model_writer=file, vocab_size=64, hard_vocab_limit=False, **special
        )
    tokenizer = AutoTokenizer.from_pretrained(export(folder))
    assert tokenizer.decode(tokenizer.encode("Ada lives"), skip_special_tokens=True) == "Ada lives"
    assert mostly_unknown(tokenizer, [Row("", text, (), 0) for text in ("Ada lives", THAI)]) == [False, True]


def test_one_token_type_trains_and_its_export_works_with_transformers(export, tmp_path):
    folder = export(save_encoder(tmp_path / "untyped", type_vocab_size=1))
    assert stock_logits(folder) == pytest.approx(scores(folder).numpy(), abs=1e-5)


def test_the_head_reads_xlnets_last_token_and_an_earlier_export_its_first(export, run, out, tmp_path):
    special = ["<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "<eod>", "<eop>"]
    tokenizer = XLNetTokenizer(vocab=[(piece, -1.0) for piece in [*special, *(f"▁{word}" for word in WORDS)]])
    tokenizer.save_pretrained(folder := tmp_path / "xlnet")
    sizes = {"d_model": 16, "n_layer": 1, "n_head": 2, "d_inner": 16, "initializer_range": 0.2}
    XLNetModel(XLNetConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder)
    model, rows = load_model(find_checkpoint(str(folder))).eval(), town_rows(3)
    layout = lay_out(TokenCache(tokenizer, 32, "claim").of(rows, "pair"), packed=False, pad_id=tokenizer.pad_token_id)
    for row, pooled in zip(rows, Encoder(model)(*map(torch.from_numpy, layout)).pooled, strict=True):
        inputs = tokenizer(row.claim, row.evidence_text, return_tensors="pt")
        (expected,) = model(**inputs).last_hidden_state[inputs["input_ids"] == tokenizer.cls_token_id]
        assert torch.allclose(pooled, expected, atol=1e-5)

    now, path = scores(exported := export(folder)), tmp_path / "model/debias-bench.json"
    assert {record["terms"]["class_token"] for record in run_records(out).values()} == {"last"}
    card = json.loads(path.read_text())
    del card["own_class_token"]
    path.write_text(json.dumps(card))
    assert not torch.allclose(scores(exported), now, atol=1e-3)
    assert "xlnet has it last" in run("--methods", "bert", "--model", folder, "--architecture", "kernelgat").err


def test_a_classification_token_that_the_model_does_not_pool_is_refused(tmp_path):
    backend = AutoTokenizer.from_pretrained(save_encoder(tmp_path)).backend_tokenizer
    backend.post_processor = TemplateProcessing("$A [CLS]", "$A $B [CLS]", [("[CLS]", 2)])
    PreTrainedTokenizerFast(tokenizer_object=backend, cls_token="[CLS]").save_pretrained(tmp_path)
    with pytest.raises(InputError, match="does not put the classification token there"):
        inspect_encoder(find_checkpoint(str(tmp_path)), 32)


@pytest.mark.parametrize(("special", "claim"), [(False, "Ada"), (True, "Ada <image>")])
def test_a_token_without_an_embedding_is_refused_if_it_can_occur(encoder_folder, tmp_path, special, claim):
    tokenizer = AutoTokenizer.from_pretrained(folder := shutil.copytree(encoder_folder, tmp_path / "added"))
    tokenizer.add_tokens(["<image>"], special_tokens=special)
    tokenizer.save_pretrained(folder)
    with pytest.raises(InputError, match=r"no embedding for the token '<image>'.*resize_token_embeddings"):
        inspect_encoder(find_checkpoint(str(folder)), 32, [Row("", claim, (), 0)])
    if special:
        assert inspect_encoder(find_checkpoint(str(folder)), 32, town_rows(5)).packing


@pytest.mark.usefixtures("words_must_be_known")
@pytest.mark.parametrize(("name", "text"), [("train", "claim"), ("dev", "evidence")])
def test_rows_that_are_mostly_unknown_are_refused_with_a_model_that_knows_them(run, task_file, out, name, text):
    records = town_records(40, start=200)
    for number, record in enumerate(records[:10]):
        record[text] = f"{THAI * (number + 1)} . . ."  # one unknown token beside three known ones
    (task_file.parent / f"{name}.jsonl").write_text(json_lines(records))
    result = run("--methods", "bert")
    assert (result.status, out.exists()) == (2, False)
    assert f"25% of the {name} rows as mostly [UNK]" in result.err
    assert "--model FacebookAI/xlm-roberta-base" in result.err


@pytest.mark.usefixtures("words_must_be_known")
def test_a_bias_models_own_encoder_must_know_the_words_too(run, task_file, encoder_folder, tmp_path):
    train = task_file.parent / "train.jsonl"
    train.write_text(train.read_text().replace("lives", "unquestionably"))
    flags = "--model", save_encoder(tmp_path / "spelling", spells=True), "--bias", f"weak:{encoder_folder}"
    assert "--bias weak:FacebookAI/xlm-roberta-base" in run("--methods", "poe", *flags).err
