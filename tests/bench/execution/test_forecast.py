"""The time that a command estimates, on made-up hardware."""

import re

import pytest
import torch

from bench.execution import forecast
from bench.execution.forecast import Hardware
from tests.support import save_classifier

T4 = Hardware("cuda", "Tesla T4", {"fp32": 1e3})
A100 = Hardware("cuda", "A100", {"fp32": 1e3, "bf16": 1e5})


@pytest.fixture
def estimate(run, monkeypatch):
    monkeypatch.setattr(forecast, "duration", lambda seconds: f"{seconds} s")

    def seconds(*flags, hardware=T4):
        monkeypatch.setattr(forecast, "measure_hardware", lambda device: hardware)
        return float(re.search(r"Estimated time: (\S+) s on", run("--methods", "bert", *flags, "--dry-run").out)[1])

    return seconds


def test_the_estimate_follows_rows_epochs_seeds_and_evaluation(estimate):
    one, two, three = (estimate("--epochs", epochs) for epochs in (1, 2, 3))
    epoch = two - one
    assert three - two == pytest.approx(epoch)
    assert one - epoch == pytest.approx(epoch * 40 / 70 / 3, rel=0.1)  # 40 test rows, and 70 to train on
    assert estimate("--seeds", 3) == pytest.approx(3 * one)
    assert estimate("--max-train", 35) == pytest.approx(one - epoch / 2, rel=0.1)
    assert estimate("--methods", "eda", "--set", "eda.n_aug=4") > estimate("--methods", "eda") + 2 * epoch


def test_the_estimate_follows_the_gpus_their_precision_and_the_path(estimate, monkeypatch):
    flags = "--seeds", 4, "--precision", "auto"
    slow = estimate(*flags)
    assert estimate(*flags, hardware=A100) < slow == estimate("--seeds", 4, "--precision", "fp32", hardware=A100)
    assert estimate(*flags, "--plain", hardware=A100) > slow
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert estimate(*flags, "--executor", "ray") == pytest.approx(slow / 2)


def test_a_model_as_given_reads_each_row_once_for_all_seeds_and_methods(estimate, tmp_path):
    flags = "--model", save_classifier(tmp_path / "mine"), "--seeds", 5
    with_afr = estimate(*flags, "--methods", "afr", "--set", "afr.gamma=1,2,3")
    assert with_afr == pytest.approx(estimate(*flags, "--methods", "afr"), rel=0.01)
    assert 1 < with_afr / estimate(*flags) < 1.4  # 14 rows for the layer, besides the 40 test rows


def test_stored_stages_are_not_counted(estimate, run):
    one_seed = estimate()
    said = run("--methods", "bert").out
    assert said.index("Estimated time: ") < said.index(" took ")
    assert "--preset laptop" not in said
    assert estimate("--seeds", 2) == pytest.approx(one_seed)
    assert "Estimated" not in run("--methods", "bert", "--dry-run").out


def test_a_long_sweep_on_a_cpu_is_told_of_the_preset(run, monkeypatch):
    monkeypatch.setattr(forecast, "measure_hardware", lambda device: Hardware("cpu", "Acme", {"fp32": 1e3}))
    said = run("--methods", "bert", "--dry-run").out
    assert re.search(r"on 1 CPU core \(Acme\) in fp32. Without a GPU, bert alone takes .* add --preset laptop", said)
