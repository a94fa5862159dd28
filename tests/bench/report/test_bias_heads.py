import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from bench.judging.bias_heads import BiasHead, Skill
from bench.judging.results import Results
from bench.store.scales import BIAS_HEAD
from bench.store.scores import GoldSet, ScoreStore
from tests.bench.report.made_up import GOLD, MadeUp, correct, markdown_cells
from tests.support import ROOT


def skill(accuracy, shares=(1, 1, 1), strength=1.0, rows=9000):
    """Of a model that adds `strength` to the prior's logit of one label, which is the gold one that often."""
    random, prior = np.random.default_rng(0), np.array(shares) / sum(shares)
    gold = random.choice(len(prior), rows, p=prior)
    favoured = np.where(random.random(rows) < accuracy, gold, (gold + 1) % len(prior))
    test_set = GoldSet(gold, np.arange(rows), "d", np.arange(rows), "d", [], None)
    return Skill.of([np.log(prior) + strength * np.eye(len(prior))[favoured]], test_set, list(shares))


@pytest.mark.parametrize(
    ("head", "alone", "has_learned"),
    [(0.366, 0.608, False), (0.422, 0.496, True), (0.335, 0.335, False), (0.366, None, False), (0.5, None, True)],
)
def test_a_head_must_have_clear_skill_and_a_share_of_the_bias_models(head, alone, has_learned):
    assert BiasHead(skill(head), "claim-only", alone and skill(alone), skill(0.82)).has_learned == has_learned


def test_on_unbalanced_labels_accuracy_alone_decides_nothing():
    knowing, blind, alone = skill(0.75, (9, 1)), skill(0.5, (9, 1)), skill(0.8, (9, 1))
    assert knowing.accuracy == blind.accuracy > 0.89  # both always give the commonest label
    assert [BiasHead(one, "claim-only", alone, None).has_learned for one in (knowing, blind)] == [True, False]


def test_an_idle_head_is_marked_everywhere_and_its_claims_are_not_judged(cli, out):
    made = MadeUp(out, ("test", "hard"), task="snli").add_all({"claim-only": [60] * 3, "bert": [80, 82, 87]})
    for name, head_errors in (("cicr-fc", 70), ("cicr-sum", 98)):
        record = replace(
            made.add(name, [51, 53, 52]), bias_head={"role": "own", "head": "claim", "model": "claim-only"}
        )
        head = np.eye(2)[np.where(correct(head_errors), GOLD, 1 - GOLD)]
        for seed, scores in made.store.scores_by_seed(made.protocol, record).items():
            made.store.save_scores(made.protocol, record, seed, {**scores, BIAS_HEAD + "whole": head})
    figures = "where claim-only has 70.0: cicr-fc 65.0, cicr-sum 51.0"
    for flags in ((), ("--suite", "cicr")):
        printed = " ".join(cli("report", "--out", out, *flags).out.split())
        assert (figures in printed, "cicr-sum∅" in printed, "cicr-fc∅" in printed) == (True, True, False)
    for name in ("snli/table.md", "snli/table.tex", "snli/report.html", "cicr/snli.tex", "cicr/report.html"):
        assert all(text in (out / name).read_text() for text in (figures, "Its bias head has learned nothing"))
    claims = out / "snli/published.md"
    assert markdown_cells(claims, "cicr-fc beats bert on hard")[2] == "holds in direction"
    assert markdown_cells(claims, "cicr-sum beats bert on hard")[2:] == [
        "not tested",
        "the bias head of cicr-sum has learned nothing",
    ]


def heads_in(out):
    stored = Results(store := ScoreStore(out), store.protocols()[0])
    return {name: head for name in stored.methods if (head := stored.bias_head(name))}


def test_joint_methods_are_found_alike_in_new_and_older_results(run, out, registry):
    assert run("--methods", f"cicr-sum-no-cr,adversarial,clever,{ROOT / 'examples/poe_ce.py'}").status == 0
    shutil.move(out / "runs/stages", out / "aside")
    heads = heads_in(out)
    assert heads.keys() == {"cicr-sum-no-cr", "poe-ce"}
    shutil.move(out / "aside", out / "runs/stages")
    for path in out.glob("runs/scores/*/*/*/method.json"):
        path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "bias_head"}))
        scores = dict(np.load(file := path.with_name("seed1.npz")))
        np.savez(file, **{key: one for key, one in scores.items() if not key.startswith(BIAS_HEAD)})
    assert heads_in(out) == heads
