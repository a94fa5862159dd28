from dataclasses import replace

import pytest
import torch
from torch import nn

from bench.models.second_views import check_second_views
from methods import PAIR, Head, Method, Needed, TrainingSet, Unavailable, hooks, linear_head, plugins
from methods.registry import find_method
from tests.bench.training.recorder import StandInRecorder
from tests.bench.training.support import DATA, ROWS, fit, path_of, started
from tests.support import ROOT, run_records

EXAMPLE = ROOT / "examples/consistency.py"


class Twice(Method):
    def network(self):
        return {"first": Head(PAIR, nn.Identity), "second": Head(PAIR.again(), nn.Identity)}


@pytest.fixture
def consistency(registry):
    plugins.load_file(EXAMPLE)
    return find_method("consistency")


def test_the_example_trains_alike_on_every_path(encoder_folder, consistency):
    type(consistency).cuda_graph = True
    data = TrainingSet(ROWS, variants={"noisy": [row._replace(claim=f"not {row.claim}") for row in ROWS]})  # a new word
    plain = path_of(encoder_folder, packed=False)
    losses = fit(plain, consistency, data=data)
    assert fit(path_of(encoder_folder), consistency, data=data) == pytest.approx(losses, abs=1e-5)
    with started(path_of(encoder_folder, recorder=StandInRecorder()), consistency, data=data) as ours:
        assert ours.fit() == pytest.approx(losses, abs=1e-5)
    assert ours.loop.graphs.replays
    without = fit(plain, Method())
    assert losses[0] > without[0]
    assert fit(plain, consistency, data=replace(data, variants={"noisy": ROWS})) == pytest.approx(without, abs=1e-5)


@pytest.mark.parametrize("packed", [True, False])
def test_a_text_read_again_has_new_dropout_in_training_and_one_pass_when_scored(encoder_folder, packed):
    path, passes = path_of(encoder_folder, packed=packed), []
    with path.started(Twice(), 1, DATA) as (loop, batcher):
        heads = loop.model.train()(next(batcher.training(DATA, 8, 1, 1)))
    assert not torch.allclose(heads["first"], heads["second"], atol=1e-3)
    assert heads["second"].requires_grad
    loop.model.encoder.register_forward_hook(lambda *_: passes.append(1))
    scored = loop.model.evaluate(ROWS, path.tokens)
    assert (torch.equal(scored["first"], scored["second"]), len(passes)) == (True, 1)


@pytest.mark.parametrize(
    ("first", "second", "config", "message"),
    [
        (Head(PAIR, linear_head), Head(PAIR, "first"), {}, r"first and second do the same.*PAIR.again\(\)"),
        (Head(PAIR, nn.Identity), Head(PAIR.detached(), lambda *_: nn.Identity()), {}, "do the same"),
        (*Twice().network().values(), {"attention_dropout": 0.0, "classifier_dropout": 0.1}, "encoder has none"),
    ],
)
def test_heads_that_would_see_no_second_view_are_refused(first, second, config, message):
    with pytest.raises(Unavailable, match=message):
        check_second_views({"first": first, "second": second}, config, 2)


@pytest.mark.parametrize(
    ("variants", "message"),
    [({"nosy": ROWS}, r"\['nosy'\], but the heads read \['noisy'\]"), ({"noisy": ROWS[1:]}, "37 rows, but 36")],
)
def test_variants_must_fit_the_heads_and_the_rows(consistency, variants, message):
    type(consistency).prepare = lambda self, rows, needed, seed: TrainingSet(rows, variants=variants)
    with pytest.raises(ValueError, match=message):
        hooks.prepare(consistency, ROWS, Needed(), 1)


def test_the_example_runs_with_warmup_and_decay_which_the_caption_names(run, out, registry):
    ran = run("--methods", EXAMPLE, "--warmup", 0.1, "--weight-decay", 0.01, "--select", "best-epoch")
    assert ran.status == 0, ran.err
    terms = {record["name"]: record["terms"] for record in run_records(out).values() if "terms" in record}
    assert (terms["consistency"]["warmup"], terms["consistency"]["weight_decay"]) == (0.1, 0.01)
    assert "warm-up share 0.1, weight decay 0.01" in (out / "towns/table.md").read_text()
    assert "a share of the steps" in run("--warmup", 500).err
