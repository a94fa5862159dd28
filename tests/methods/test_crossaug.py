import shutil
from dataclasses import replace

import pytest
import torch
from transformers import T5Config, T5ForConditionalGeneration

from methods import Unavailable
from methods.crossaug import CrossAug, CrossAugRules, RuleRows, Seq2SeqRows
from methods.pretrained.checkpoints import find_checkpoint
from methods.text import seq2seq
from methods.text.contrast import contrastive_rows
from methods.text.negation import negate_by_rule
from methods.text.progress import listener
from tasks import InputError, Row
from tasks.loading import load_task

TASK = load_task("demo")
PARIS = Row("1", "Paris is in France .", ("Paris is the capital of France .",), 0)


def triples(rows):
    return [(row.claim, row.evidence_text, row.label) for row in rows]


def test_a_short_change_that_the_evidence_holds_once_gives_three_rows():
    assert triples(contrastive_rows(PARIS, "Paris is in Spain .", refutes=1)) == [
        ("Paris is in Spain .", "Paris is the capital of France .", 1),
        ("Paris is in France .", "Paris is the capital of Spain .", 1),
        ("Paris is in Spain .", "Paris is the capital of Spain .", 0),
    ]


@pytest.mark.parametrize(
    ("negative", "evidence"),
    [
        ("Paris is not in France .", PARIS.evidence),
        ("Paris is in the south of Spain .", PARIS.evidence),
        ("Paris is in Spain .", ("France has a capital .", "Paris is in France .")),
        ("Paris is in Spain .", ("Paris is the capital of france .",)),
    ],
)
def test_any_other_change_gives_one_row(negative, evidence):
    row = PARIS._replace(evidence=evidence)
    assert contrastive_rows(row, negative, refutes=1) == [row._replace(claim=negative, label=1)]


@pytest.mark.parametrize("negative", ["Paris is in France .", "paris is in France.", ""])
def test_an_unchanged_claim_gives_no_row(negative):
    assert contrastive_rows(PARIS, negative, refutes=1) == []


def test_only_supported_rows_are_augmented_and_unchanged_ones_are_counted(monkeypatch):
    negatives = {"Paris is in France .": "Paris is in Spain .", "Same .": "Same ."}
    monkeypatch.setattr(RuleRows, "negate", lambda self, rows: [negatives[row.claim] for row in rows])
    generated = RuleRows().generate([PARIS, PARIS._replace(claim="Same ."), PARIS._replace(label=1)], TASK, 0)
    assert len(generated.rows) == 3
    assert "Of 2 supported claims, 1 gave three new rows, 0 gave one, and 1 came back unchanged" in generated.note


@pytest.mark.parametrize(
    ("claim", "evidence", "negative"),
    [
        ("Ida won a race.", "Ida won the mile .", "Ida lost a race."),
        ("Ida is a runner.", "Ida runs .", "Ida is not a runner."),
        ("Ida is not a judge.", "Ida runs .", "Ida is a judge."),
        ("Ida runs.", "Ida runs .", "It is not true that Ida runs."),
    ],
)
def test_rules_negate(claim, evidence, negative):
    assert negate_by_rule([Row("", claim, (evidence,), 0)]) == [negative]


def test_rules_change_a_number_to_one_that_the_evidence_lacks():
    stated = " ".join(str(year) for year in range(1980, 2000) if year != 1993)
    assert negate_by_rule([Row("", "Ida ran in 1990.", (stated,), 0)]) == ["Ida ran in 1993."]


def test_rules_swap_a_name_for_one_of_its_kind():
    rows = [Row("", f"Ida {fact}.", (f"Ida {fact} .",), 0) for fact in ("ran in New Avon", "ran in Bray", "met Bo")]
    assert negate_by_rule(rows)[:2] == ["Ida ran in Bray.", "Ida ran in New Avon."]


def test_a_task_without_opposite_labels_does_not_apply():
    with pytest.raises(Unavailable, match="supports and refutes"):
        CrossAugRules().check(replace(TASK, supports=None), [PARIS])


def test_the_default_generator_is_the_authors_and_another_shows_in_the_name():
    assert CrossAug().needs()["contrasts"].generator == "minwhoo/bart-base-negative-claim-generation"
    assert CrossAug(generator="google/flan-t5-small").changes() == "[generator=google/flan-t5-small]"


def test_an_encoder_is_no_generator(encoder_folder):
    with pytest.raises(Unavailable, match=r"not a sequence-to-sequence model.*crossaug-rules"):
        Seq2SeqRows(str(encoder_folder)).check(TASK)


def test_a_generator_without_weights_is_refused_before_any_training(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "t5", "is_encoder_decoder": true}')
    with pytest.raises(Unavailable, match="cannot be loaded"):
        Seq2SeqRows(str(tmp_path)).check(TASK)


def test_a_real_generator_rewrites_each_claim_alike_in_and_out_of_a_batch(monkeypatch):
    try:
        checkpoint = find_checkpoint("google/flan-t5-small")
    except InputError:
        pytest.skip("google/flan-t5-small is out of reach")
    claims = ["Translate to German: The old house by the river is red.", "Translate to German: Good morning."]
    rows = [PARIS._replace(claim=claim) for claim in (*claims, claims[0])]
    batched = Seq2SeqRows(checkpoint.name).generate(rows, TASK, 0).rows
    monkeypatch.setattr(seq2seq, "_BATCH_SIZE", 1)
    assert [row.claim for row in batched] == seq2seq.rewrite([row.claim for row in rows], checkpoint, beams=5)
    assert "Haus" in batched[0].claim
    assert {row.label for row in batched} == {1}


def test_a_generator_avoids_a_gpu_that_torch_cannot_use_and_tells_its_progress(encoder_folder, tmp_path, monkeypatch):
    folder = shutil.copytree(encoder_folder, tmp_path / "generator")
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 1, "vocab_size": 30}
    T5ForConditionalGeneration(T5Config(**sizes, decoder_start_token_id=0)).save_pretrained(folder)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("methods.pretrained.devices.gpu_problem", lambda: "no kernel image")
    monkeypatch.setattr(seq2seq, "_BATCH_SIZE", 1)
    shares = []
    before = listener.set(shares.append)
    assert len(seq2seq.rewrite(["Ada lives", "Bo lives"], find_checkpoint(str(folder)), beams=1)) == 2
    listener.reset(before)
    assert shares == [0.5, 1]
