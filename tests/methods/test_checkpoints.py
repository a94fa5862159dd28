import copy
import os
import pickle
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoModelForSequenceClassification

from methods.crossaug import Seq2SeqRows
from methods.pretrained.checkpoints import find_checkpoint
from tasks import InputError
from tasks.loading import load_task


def test_a_folders_revision_follows_its_content_and_not_its_path(encoder_folder, tmp_path):
    copy = shutil.copytree(encoder_folder, tmp_path / "moved")
    assert find_checkpoint(str(copy)).revision == find_checkpoint(str(encoder_folder)).revision
    assert find_checkpoint(str(copy)).name == "moved"
    with (copy / "model.safetensors").open("ab") as weights:
        weights.write(b"0")
    assert find_checkpoint(str(copy)).revision != find_checkpoint(str(encoder_folder)).revision


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"neither a folder with a config\.json"):
        find_checkpoint(str(tmp_path))


@pytest.fixture
def folder(encoder_folder, tmp_path):
    return shutil.copytree(encoder_folder, tmp_path / "model")


def change_weights(folder, change):
    weights = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    save_file(change(weights), folder / "model.safetensors", {"format": "pt"})


def without(part):
    return lambda weights: {name: tensor for name, tensor in weights.items() if part not in name}


def with_prefix(prefix):
    return lambda weights: {prefix + name: tensor for name, tensor in weights.items()}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (with_prefix("module."), "lack the tensor embeddings.LayerNorm.bias and"),
        (with_prefix("model.bert."), "Save them without the prefix 'model.bert.'"),
        (without("word_embeddings"), "lack the tensor embeddings.word_embeddings.weight."),
        (lambda weights: weights | {"embeddings.LayerNorm.bias": torch.zeros(3)}, "LayerNorm.bias has the shape [3]"),
    ],
)
def test_weights_that_would_be_drawn_at_random_are_refused_before_training(run, folder, out, change, cause):
    change_weights(folder, change)
    result = run("--methods", "bert", "--model", folder)
    assert result.status == 2
    assert cause in result.err
    assert not list(out.glob("runs/stages/*"))


@pytest.mark.parametrize("change", [without("pooler"), with_prefix("bert.")])
def test_a_missing_pooler_and_the_familys_own_prefix_are_fine(folder, change):
    saved = load_file(folder / "model.safetensors")["embeddings.word_embeddings.weight"].clone()
    change_weights(folder, change)
    model = find_checkpoint(str(folder)).model(AutoModel)
    assert torch.equal(model.embeddings.word_embeddings.weight, saved)
    assert not model.use_kernels


def test_a_head_may_be_missing_only_if_a_new_one_is_asked_for(folder):
    checkpoint = find_checkpoint(str(folder))
    assert checkpoint.tuned_as is None
    assert checkpoint.model(AutoModelForSequenceClassification, num_labels=5).classifier.out_features == 5
    with pytest.raises(ValueError, match=r"lack the tensor classifier\.bias and 1 more"):
        checkpoint.model(AutoModelForSequenceClassification)


@pytest.mark.parametrize("method", ["bert", "clever"])
def test_nothing_of_a_checkpoints_earlier_task_reaches_an_export(cli, task_file, folder, out, tmp_path, method):
    earlier = {"id2label": {0: "stars"}, "label2id": {"stars": 0}, "problem_type": "regression"}
    tuned = AutoModelForSequenceClassification.from_pretrained(folder, **earlier)
    tuned.config.finetuning_task = "stars"
    tuned.save_pretrained(folder)
    assert find_checkpoint(str(folder)).tuned_as == "BertForSequenceClassification"
    flags = "--task", task_file, "--model", folder, "--out", out, "--executor", "inline", "--to", tmp_path / "exported"
    assert cli("export", method, *flags).status == 0
    config = (tmp_path / "exported/config.json").read_text()
    assert "regression" not in config
    assert "stars" not in config


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: change_weights(folder, lambda weights: {name: 2 * one for name, one in weights.items()}),
        lambda folder: (folder / "model.safetensors").write_bytes(b""),
        shutil.rmtree,
    ],
)
def test_a_folder_that_changes_is_not_loaded_again_and_leaves_a_loaded_model_alone(folder, change):
    checkpoint = find_checkpoint(str(folder))
    model = checkpoint.model(AutoModel)
    before = copy.deepcopy(model.state_dict())
    change(folder)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    for load in (checkpoint.tokenizer, lambda: checkpoint.model(AutoModel)):
        with pytest.raises(InputError, match="has changed since the command started"):
            load()


def test_a_generator_that_changes_after_planning_is_not_used_by_a_worker(folder):
    (folder / "config.json").write_text('{"model_type": "t5", "is_encoder_decoder": true}')
    planned = Seq2SeqRows(str(folder))
    planned.fingerprint(load_task("demo"))
    change_weights(folder, without("pooler"))
    with pytest.raises(InputError, match="has changed since the command started"):
        pickle.loads(pickle.dumps(planned)).negate([])


def test_a_dropped_head_is_noted(run, folder):
    assert "head" not in run("--model", folder, "--methods", "bert", "--dry-run").out
    AutoModelForSequenceClassification.from_pretrained(folder).save_pretrained(folder)
    assert "Its head is dropped" in run("--model", folder, "--methods", "bert", "--dry-run").out


def test_loading_asks_the_hub_for_no_conversion(folder, monkeypatch):
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    find_checkpoint(str(folder)).model(AutoModel)
    assert os.environ["DISABLE_SAFETENSORS_CONVERSION"] == "1"


def test_loading_a_model_draws_no_bar_and_leaves_the_bars_of_downloads_on(encoder_folder, capsys):
    from huggingface_hub.utils import are_progress_bars_disabled, enable_progress_bars
    from transformers import AutoModel

    enable_progress_bars()
    capsys.readouterr()
    find_checkpoint(str(encoder_folder)).model(AutoModel)
    assert not capsys.readouterr().err
    assert not are_progress_bars_disabled()
