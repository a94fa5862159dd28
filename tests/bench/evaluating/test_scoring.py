import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from bench.models.classifier import Classifier, classifier_labels, first_text
from bench.models.labels import match_labels
from bench.stages.score import FinishedClassifier, Scoring
from bench.store.stages import StageStore
from methods.pretrained.checkpoints import Checkpoint, find_checkpoint
from tasks import InputError, Row
from tasks.loading import load_task
from tasks.splits import Split
from tests.support import save_classifier, town_rows

NLI = ["contradiction", "neutral", "entailment"]
BART = {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 8, "encoder_ffn_dim": 8, "init_std": 0.3}


@pytest.mark.parametrize(
    ("labels", "task", "typed", "expected"),
    [
        (["POSITIVE", "neutral", "NEGATIVE"], "imdb", None, ["Positive", None, "Negative"]),
        (NLI, "fever", "entailment=SUPPORTS,contradiction=refutes", ["REFUTES", None, "SUPPORTS"]),
        (["LABEL_0", "LABEL_1"], "imdb", "LABEL_1=Negative,LABEL_0=Positive", ["Positive", "Negative"]),
        (["1", "2", "3"], "imdb", "Negative,Negative,Positive", ["Negative", "Negative", "Positive"]),
        (["entailment", "not_entailment"], "mnli", "not_entailment=non-entailment", ["entailment", "non-entailment"]),
    ],
)
def test_labels_match_by_name_and_the_flag_gives_the_rest(labels, task, typed, expected):
    assert match_labels("m", labels, load_task(task), typed) == expected


@pytest.mark.parametrize(
    ("labels", "task", "typed", "message"),
    [
        (["LABEL_0", "LABEL_1"], "imdb", None, "--labels 'LABEL_0=...,LABEL_1=...'"),
        (NLI, "fever", None, "--labels 'entailment=SUPPORTS,contradiction=REFUTES'"),
        (["entailment", "unsure", "contradiction"], "mnli", None, "--labels 'unsure=...'"),
        (NLI, "fever", "entailment=SUPPORTS", "Say which mean the same"),
        (NLI, "fever", "entails=SUPPORTS,contradiction=REFUTES", "Did you mean 'entailment'"),
        (NLI, "fever", "entailment=TRUE", "Unknown label in --labels 'TRUE'"),
    ],
)
def test_labels_that_cannot_be_matched_are_refused(labels, task, typed, message):
    with pytest.raises(InputError, match=message):
        match_labels("m", labels, load_task(task), typed)


@pytest.mark.parametrize(
    "config",
    [
        {"architectures": ["BertForMaskedLM"]},
        {"architectures": ["BertForTokenClassification"]},
        {"architectures": ["BertForSequenceClassification"], "id2label": {"0": "LABEL_0"}},
        {"architectures": ["BertForSequenceClassification"], "problem_type": "multi_label_classification"},
    ],
)
def test_a_model_that_chooses_no_label_is_refused(config):
    with pytest.raises(InputError, match=r"bench\.evaluate a function"):
        classifier_labels(Checkpoint("m", "m", "1", config))


def test_the_flag_outranks_an_exports_order_and_that_outranks_the_labels():
    config = {"architectures": ["BertForSequenceClassification"], "id2label": dict(enumerate(NLI))}
    task = load_task("fever")
    nli, exported = (Checkpoint("m", "m", "1", config | more) for more in ({}, {"first_text": "claim"}))
    assert (first_text(nli, task), first_text(exported, task)) == ("evidence", "claim")
    assert (first_text(exported, task, "evidence"), first_text(exported, load_task("imdb"))) == ("evidence", "text")


@pytest.mark.parametrize(
    ("family", "config", "length"),
    [("roberta", {}, 138), ("gpt2", {"pad_token_id": None}, 140), ("bart", BART | {"eos_token_id": 3}, 140)],
)
def test_every_family_gives_what_transformers_gives_row_by_row(tmp_path, family, config, length):
    folder = save_classifier(tmp_path / "model", NLI, family, **config)
    tokenizer = AutoTokenizer.from_pretrained(folder, eos_token="[SEP]")
    tokenizer.save_pretrained(folder)
    rows = [*town_rows(12), Row("", "Ada [SEP] lives in Avon", ("Ada lives in Bray",), 0)]
    rows.append(Row("", "Bo", ("the river " * 99,), 0))
    classifier = Classifier.load(find_checkpoint(str(folder)), "evidence", None, "fp32")
    stock, options = AutoModelForSequenceClassification.from_pretrained(folder), {"return_tensors": "pt"}
    inputs = (tokenizer(row.evidence_text, row.claim, truncation=True, max_length=length, **options) for row in rows)
    expected = torch.cat([stock(**row).logits for row in inputs]).detach().numpy()
    np.testing.assert_allclose(classifier.logits(rows), expected, atol=1e-5)
    assert classifier.cut(rows) == [False] * 13 + [True]


def test_each_set_is_scored_once_for_a_revision_and_an_order(tmp_path, out):
    folder = save_classifier(tmp_path / "model", NLI)
    first, second = (Split(town_rows(count), "", "") for count in (5, 7))

    def scored(splits, first="evidence"):
        done, model = [], FinishedClassifier(find_checkpoint(str(folder)), "model", NLI, first)
        return Scoring(model, StageStore(out)).run(splits, done.append), sum(done)

    (fresh,), count = scored([first])
    assert (count, fresh.labels) == (5, NLI)
    (stored, _), count = scored([first, second])
    assert (count, stored[1:], stored.scores.tolist()) == (7, fresh[1:], fresh.scores.tolist())
    next(out.glob(f"runs/stages/*/logits/{first.text_digest}.npz")).write_bytes(b"damaged")
    assert [scored([first, second])[1] for _ in range(2)] == [5, 0]
    assert scored([first], first="claim")[1] == 5
    save_classifier(folder, NLI, initializer_range=0.1)
    assert scored([first])[1] == 5
