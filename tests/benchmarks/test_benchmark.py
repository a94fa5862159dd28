"""That the benchmark runs and is fair. Nothing here is timed."""

import shutil

import pytest
import torch
from transformers import BertForSequenceClassification, Trainer

from bench.cli import exit_status
from bench.console import plain_console
from bench.models.tokens import TokenCache
from bench.planning.experiments import load_experiment, requested_task
from bench.request import Request
from bench.training.fast.encoder import Packing
from benchmarks import pipeline, scaling
from benchmarks.__main__ import main
from benchmarks.contenders import Contenders
from tasks.files import CACHE_VARIABLE
from tests.support import save_classifier


def test_every_contender_gets_a_row(task_file, capsys):
    assert main(["--task", str(task_file), *small(task_file), "--only", "steps", "--only", "generations"]) == 0
    lines = capsys.readouterr().out.splitlines()
    for name in ("ours, bert", "ours, poe", "ours, cicr-sum", "Trainer", "papers' recipe"):
        (row,) = (line for line in lines if line.startswith(name + " "))
        assert len(row.removeprefix(name).split()) == 3
    assert sum("times its floor" in line for line in lines) == 2
    assert [line.split()[0] for line in lines[-2:]] == ["eda-rows", "rew-weights"]


def test_a_checkpoint_whose_head_has_one_output_is_timed_too(task_file, encoder_folder, tmp_path, capsys):
    ranker = shutil.copytree(encoder_folder, tmp_path / "ranker")
    BertForSequenceClassification.from_pretrained(encoder_folder, num_labels=1).save_pretrained(ranker)
    assert main(["--task", str(task_file), *small(task_file), "--model", str(ranker), "--only", "steps"]) == 0
    assert "Trainer " in capsys.readouterr().out


@pytest.mark.parametrize(
    "switch", [(torch.backends.cuda.matmul, "allow_tf32", True), (torch.backends, "fp32_precision", "tf32")]
)
def test_a_peer_that_turns_tf32_on_does_not_leave_it_on(task_file, monkeypatch, switch):
    experiment = load_experiment(Request(), requested_task(Request(), str(task_file)), plain_console())
    tokens, before = TokenCache(experiment.encoder.tokenizer(), 32, "claim"), torch.backends.fp32_precision
    monkeypatch.setattr(Trainer, "train", lambda trainer: setattr(*switch))
    Contenders(experiment, None, torch.device("cpu"), False, tokens).by_name(compiled_peer=False)["Trainer"]([1], None)
    assert torch.backends.fp32_precision == torch.backends.cuda.matmul.fp32_precision == before != "tf32"
    assert not torch.backends.cuda.matmul.allow_tf32


def small(task_file):
    return [
        "--model",
        str(requested_task(Request(), str(task_file)).recipe.model),
        "--steps",
        "2",
        "--rounds",
        "1",
        "--no-compiled-peer",
    ]


def test_more_steps_than_the_rows_fill_are_refused(task_file, capsys):
    assert main(["--task", str(task_file), *small(task_file), "--steps", "99"]) == 2
    assert "Lower --steps" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["ours, bert", "Trainer", "papers' recipe"])
def test_every_contender_trains_on_the_same_batches(task_file, monkeypatch, name):
    experiment = load_experiment(Request(), requested_task(Request(), str(task_file)), plain_console())
    tokens, seen = TokenCache(experiment.encoder.tokenizer(), 32, "claim"), []
    contenders = Contenders(experiment, Packing(0), torch.device("cpu"), False, tokens)
    embed = torch.nn.Embedding.forward

    def spy(table, ids):
        if table.padding_idx is not None:
            seen.append(sorted(ids[ids != tokens.pad_id].tolist()))
        return embed(table, ids)

    monkeypatch.setattr(torch.nn.Embedding, "forward", spy)
    contenders.by_name(compiled_peer=False)[name]([1, 2], lambda: None)
    batches = [contenders.examples[start : start + 16] for start in (0, 0, 16)]
    assert seen == [sorted(token for example, _ in batch for token in example[0]) for batch in batches]


def test_scoring_is_timed_against_the_pipeline(task_file, tmp_path, capsys):
    flags = ["--task", str(task_file), "--test-set", "dev", "--rows", "8", "--batch-sizes", "4", "--rounds", "1"]
    assert exit_status([str(save_classifier(tmp_path / "model")), *flags], pipeline.app) == 0
    assert "pipeline, float32, batch 4" in capsys.readouterr().out


@pytest.mark.parametrize(("own_file", "step"), [(False, "Plan five seeds"), (True, "Audit")])
def test_scaling_measures_both_sizes(task_file, encoder_folder, monkeypatch, capsys, tmp_path, own_file, step):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path))  # so that it is restored after the benchmark has moved it
    monkeypatch.setattr(scaling, "_in_new_process", lambda measure, *arguments: measure(*arguments))
    monkeypatch.setattr(scaling, "_MANY_SEEDS", 6)
    scaling.main(str(task_file), model=str(encoder_folder), factor=2, own_file=own_file)
    (line,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith(f"{step}, CPU s"))
    assert len(line.partition("CPU s")[2].split()) == 3
