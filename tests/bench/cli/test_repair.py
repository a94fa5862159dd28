"""A run on a finished classifier keeps its head, and repairs it."""

import json

import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from bench.models.encoder import Encoder
from bench.store.scores import ScoreStore
from tests.bench.cli.test_export import PAIRS, assert_predicts_as_scored, scored
from tests.support import json_lines, run_records, save_classifier, seeds_in_table, town_records

NLI, AS_FEVER = ["contradiction", "neutral", "entailment"], ("--labels", "entailment=SUPPORTS,contradiction=REFUTES")
BART = {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 8, "encoder_ffn_dim": 8, "init_std": 0.3}
CLEVER = "clever[bias=no-evidence]"


@torch.no_grad()
def stock_logits(folder, pairs):
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForSequenceClassification.from_pretrained(folder)
    inputs = tokenizer(*map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt")
    if model.config.model_type in ("bart", "distilbert"):
        inputs.pop("token_type_ids", None)
    return model(**inputs).logits.numpy()


@pytest.fixture
def export(cli, task_file, out, tmp_path):
    where = "--task", task_file, "--out", out, "--to", tmp_path / "repaired", "--executor", "inline"
    return lambda method, *more: cli("export", method, *where, *more)


@pytest.mark.parametrize(("family", "config"), [("roberta", {}), ("bart", BART | {"eos_token_id": 3})])
def test_an_nli_model_is_repaired_as_given_and_exported(run, export, out, task_file, tmp_path, family, config):
    task_file.write_text(f'{task_file.read_text()}test.harder.missed_by_encoder = "dev"')
    folder, repaired = save_classifier(tmp_path / "nli", NLI, family, **config), tmp_path / "repaired"
    flags = "--model", folder, *AS_FEVER
    said = run(*flags, "--keep-weights").out
    assert ("no longer answers neutral" in said, "table lacks harder" in said) == (True, True)
    assert "--bias does not apply" not in said
    assert list(seeds_in_table(out))[-4:] == ["no-evidence-only", "bert", CLEVER, "afr"]
    assert {record["steps"] for record in run_records(out).values()} == {0}

    premise_first = [(evidence, claim) for claim, evidence in PAIRS]
    given, without = (stock_logits(folder, pairs)[:, [2, 0]] for pairs in (premise_first, [("", c) for c, _ in PAIRS]))
    assert np.allclose(scored(out, "bert"), given, atol=1e-4)
    assert np.allclose(scored(out, "no-evidence-only"), without, atol=1e-4)
    assert not np.allclose(scored(out, "afr"), given, atol=1e-3)

    for typed, name in (("clever", CLEVER), ("afr", "afr")):
        assert "are those scored in the table" in export(typed, *flags).out
        assert_predicts_as_scored(repaired, scored(out, name))
    assert np.allclose(stock_logits(repaired, premise_first), scored(out, "afr"), atol=1e-4)
    assert "reads the evidence first" in run("--model", repaired, "--dry-run").out


def test_the_order_of_the_texts_can_be_given_and_leaves_the_test_sets_as_they_are(run, export, out, tmp_path):
    folder = save_classifier(tmp_path / "nli", NLI)
    flags = "--model", folder, *AS_FEVER, "--first", "claim"
    run(*flags[:-2], "--methods", "bert")
    run(*flags, "--methods", "bert")
    assert np.allclose(scored(out, "bert"), stock_logits(folder, PAIRS)[:, [2, 0]], atol=1e-4)
    asked, usual = ScoreStore(out).protocols()
    assert (asked.terms["first"], usual.terms["first"]) == ("claim", "evidence")
    assert asked.test_sets == usual.test_sets
    assert "It reads the claim" in export("bert", *flags).out


def test_tune_searches_no_rate_for_a_method_that_leaves_the_encoder(cli, run, task_file, out, tmp_path):
    flags = "--model", save_classifier(tmp_path / "mine"), "--methods", "afr,clever,poe"
    said = cli("tune", *flags, "--task", task_file, "--out", out, "--executor", "inline", "--budget", 2).out
    tunings = {path.stem.rpartition("-")[0]: json.loads(path.read_text()) for path in out.glob("runs/tuning/*/*")}
    searched = {name: any(tried["recipe"] for tried in tuning["candidates"]) for name, tuning in tunings.items()}
    assert searched == {"afr": False, "clever": False, "poe": True, "fine-tuned": True}
    assert said.count("  lr=") == 4
    result = run(*flags, "--tuned")
    assert (result.status, "Note: not tuned" in result.out) == (0, False)


def test_further_seeds_encode_no_row_again(run, out, task_file, tmp_path, monkeypatch):
    folder, rows, forward = save_classifier(tmp_path / "mine"), [], Encoder.forward
    (task_file.parent / "more.jsonl").write_text(json_lines(town_records(30, start=200)))
    groups = 'attribute = ["ada", "bo", "cy"]\nvalidation = "more"\ntuning.more.sources = [{ files = ["more.jsonl"] }]'
    task_file.write_text(groups + task_file.read_text())

    def counting(self, grid, first, *more, **options):
        rows.append(len(first))
        return forward(self, grid, first, *more, **options)

    monkeypatch.setattr(Encoder, "forward", counting)
    assert run("--model", folder, "--methods", "afr,dfr").status == 0
    for_one = sum(rows)
    assert run("--model", folder, "--methods", "afr,dfr", "--seeds", 3, "--out", tmp_path / "more").status == 0
    assert sum(rows) == 2 * for_one
    seeds = sorted((record["name"], record["seed"]) for record in run_records(tmp_path / "more").values())
    assert seeds == [("afr", 0), ("bert", 0), ("dfr", 1), ("dfr", 2), ("dfr", 3), ("no-evidence-only", 0)]
    table = (out / "towns/table.md").read_text()
    assert ("As given" in table, "Not tested against" in table, "Prior shift" in table) == (True, False, False)
    assert not list(tmp_path.glob("*/runs/stages/*/*.safetensors"))


def test_a_method_that_trains_starts_from_the_head_and_brings_plain_fine_tuning(run, export, out, tmp_path):
    flags = "--model", save_classifier(tmp_path / "mine", ["refutes", "supports"])
    assert run(*flags, "--methods", "poe", "--lr", 1e-7, "--keep-weights").status == 0
    for name in ("fine-tuned", "poe[bias=no-evidence]"):
        assert 0 < np.abs(scored(out, name) - scored(out, "bert")).max() < 1e-2
    store = ScoreStore(out)
    further = {entry.method for entry in store.methods(store.protocols()[0]) if entry.trains_further}
    assert further == {"fine-tuned", "poe"}
    assert "are those scored in the table" in export("poe", *flags).out

    assert "Its head is dropped" in run(*flags, "--methods", "bert", "--lr", 1e-7, "--head", "new").out
    new, kept = ScoreStore(out).protocols()
    assert (new.terms["head"], kept.terms["head"], kept.terms["kept_outputs"]) == ("new", "kept", [1, 0])
    assert "plain classifier" in export("bert", *flags).out


@pytest.mark.parametrize(
    ("family", "flags", "message"),
    [
        ("bert", ["--head", "kept"], "--labels 'entailment=SUPPORTS,contradiction=REFUTES'"),
        ("bert", ["--labels", "REFUTES,REFUTES,SUPPORTS"], "exactly one of the model's, and REFUTES has 2"),
        ("bert", [*AS_FEVER, "--architecture", "kernelgat"], "does not go with KernelGAT"),
        ("bert", ["--first", "claim"], "cannot be kept"),
        ("bert", ["--bias", "no-evidence"], "needs a --model that is a classifier"),
        ("gpt2", AS_FEVER, "GPT2ForSequenceClassification. Only a BERT-like model or BART"),
    ],
)
def test_a_head_that_cannot_be_kept_is_refused(run, out, tmp_path, family, flags, message):
    result = run("--model", save_classifier(tmp_path / "model", NLI, family), "--methods", "bert", *flags)
    assert (result.status, run_records(out)) == (2, {})
    assert message in result.err
