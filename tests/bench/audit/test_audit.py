import json
import math
import random
import shlex

import numpy as np
import pytest

from bench.audit.features import Texts
from bench.audit.phrases import give_aways
from bench.audit.probes import run_probe
from tests.support import SHARED_DATA, json_lines, needs_shared_data, run_python

WORDS = [f"w{number}" for number in range(60)]


def records(count, cue_in=None, seed=0):
    """Random words. "did not" stands in 80% of the REFUTES rows of the `cue_in` side, and in no other."""
    chance, made = random.Random(seed), []
    for number in range(count):
        record = {side: " ".join(chance.sample(WORDS, 6)) for side in ("claim", "evidence")}
        record |= {"id": number, "label": chance.choice(["SUPPORTS", "REFUTES"])}
        if cue_in and record["label"] == "REFUTES" and chance.random() < 0.8:
            record[cue_in] += " did not"
        made.append(record)
    return made


@pytest.fixture
def save(tmp_path):
    def saved(rows, name="my data.jsonl"):
        (tmp_path / name).write_text(json_lines(rows))
        return tmp_path / name

    return saved


@pytest.fixture
def audit(cli):
    def as_json(*arguments):
        result = cli("audit", *arguments, "--json")
        assert result.status == 0, result.err
        return json.loads(result.out)

    return as_json


@pytest.mark.parametrize(("side", "other"), [("claim", "evidence"), ("evidence", "claim")])
def test_a_planted_shortcut_is_found_on_its_side_with_its_phrase(audit, save, side, other):
    found = audit(save(records(600, side)))
    probe = found[f"{side}_only"]
    assert found["verdict"] == "shortcut"
    assert (probe["shortcut"], found[f"{other}_only"]["shortcut"]) == (True, False)
    assert probe["accuracy_interval"][0] < probe["accuracy"] < probe["accuracy_interval"][1]
    assert probe["accuracy"] == pytest.approx(90, abs=4)
    phrases = found["give_aways" if side == "claim" else "evidence_give_aways"]["REFUTES"]
    assert {"did not": 1.0}.items() <= {phrase["phrase"]: phrase["p_label"] for phrase in phrases}.items()


def test_random_labels_show_nothing_even_if_every_row_is_repeated(audit, save):
    found = audit(save(records(500) * 3))
    assert (found["verdict"], found["give_aways"]) == ("none found", {"REFUTES": [], "SUPPORTS": []})
    assert found["duplicates"]["rows"] == 1000


def test_random_labels_raise_few_false_alarms():
    texts, chance = Texts([record["claim"] for record in records(200)], 2), np.random.RandomState(0)
    assert sum(run_probe(texts, chance.randint(2, size=200)).shortcut for _ in range(60)) <= 3


def test_the_probes_take_fewer_rows_the_more_labels_there_are(audit, save, monkeypatch):
    monkeypatch.setattr("bench.audit.MOST_ROWS_TIMES_LABELS", 3000)
    found = audit(save([record | {"label": record["id"] % 60} for record in records(300)]))
    assert (found["rows_used"], found["claim_only"]["texts"]) == (300, 50)
    assert "Accuracies and phrases come from a fixed random sample of 50 rows." in found["notes"]


def test_claims_that_carry_both_labels_are_no_shortcut(audit, save):
    rows = [row | {"label": label} for row in records(100, "claim") for label in ("SUPPORTS", "REFUTES")]
    found = audit(save(rows))
    assert (found["verdict"], found["claim_only"]["accuracy"], found["conflicts"]["rows"]) == ("none found", 50, 200)


@pytest.mark.parametrize("rows", [records(6), records(60), [row | {"claim": "same"} for row in records(200)]])
def test_too_little_data_is_said_so(audit, save, rows):
    assert audit(save(rows))["verdict"] == "too little data"


def test_texts_that_are_empty_or_share_no_word_are_no_shortcut(audit, save):
    found = audit(save([row | {"claim": f"c{row['id']}", "evidence": ""} for row in records(400)]))
    assert (found["verdict"], found["evidence_only"]) == ("none found", None)
    assert found["test_sets"]["test"]["leaks"]["evidence"]["rows"] == 0


def test_lmi_follows_its_formula():
    texts = Texts([f"{cue} u{number}" for number, cue in enumerate(["no"] * 20 + ["yes"] * 20)], 2)
    (found,), _ = give_aways(texts, np.array([0] * 19 + [1] * 21), 2)
    assert (found.phrase, found.p_label, found.texts) == ("no", 0.95, 20)
    assert found.lmi == pytest.approx(19 / 40 * math.log(0.95 / (19 / 40)))


def test_rows_are_counted_and_leaks_between_a_tasks_sets_are_named(audit, save, task_file):
    train, dev = records(30), records(10, seed=1)
    dev[0] = train[4] | {"id": "copy", "claim": train[4]["claim"].upper() + " ."}
    dev[1]["claim"], dev[2]["evidence"], dev[3]["evidence"] = train[5]["claim"], *[train[6]["evidence"]] * 2
    save([*train, train[0] | {"label": "-"}], "data/train.jsonl")
    save(dev, "data/dev.jsonl")
    found = audit(task_file)
    assert (found["rows_read"], found["rows_used"], found["left_out"]) == (31, 30, {"without a gold label": 1})
    leaks = found["test_sets"]["dev"]["leaks"]
    assert {name: leak["rows"] for name, leak in leaks.items()} == {"pair": 1, "claim": 2, "evidence": 3}
    assert leaks["pair"]["examples"] == [["copy", "4"]]


def test_the_gate_fails_only_above_its_points(cli, save):
    biased, clean = save(records(300, "claim")), save(records(300), "clean.jsonl")
    gates = [(biased, 10), (biased, 60), (clean, 0), (clean, -1)]
    assert [cli("audit", path, "--fail-above", points).status for path, points in gates] == [1, 0, 0, 2]


def test_the_report_ends_with_a_command_and_keeps_the_users_text_as_text(cli, save):
    rows = [{"my text": r["claim"], "premise": "e", "label": f"\x1b[2J[b]{r['label']}"} for r in records(300, "claim")]
    path = save(rows)
    out = cli("audit", path, "--claim", "my text").out
    assert "\x1b" not in out
    assert r"\x1b[2J[b]REFUTES" in out
    assert shlex.split(out.splitlines()[-1])[3:] == [
        "run",
        "--task",
        str(path),
        "--claim",
        "my text",
        "--methods",
        "all",
    ]


def test_an_audit_downloads_nothing(cli, audit, save, server, task_file):
    save(records(30), "data/train.jsonl")
    (task_file.parent / "dev.jsonl").unlink()
    download = f'["dev.jsonl"], url = "{server.url}/dev.jsonl", sha256 = "0"'
    task_file.write_text(task_file.read_text().replace('["dev.jsonl"]', download))
    assert "dev: not checked. The dev set is not on this machine." in audit(task_file)["notes"][0]
    assert not server.asked


def test_an_audit_imports_no_torch():
    result = run_python("-X", "importtime", "-m", "bench", "audit", "demo")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "Verdict: shortcut" in result.stdout
    assert not imported & {"torch", "transformers", "ray", "datasets"}


@needs_shared_data
def test_real_symmetric_has_no_shortcut_and_real_snli_has_one(audit):
    assert audit(SHARED_DATA / "fever/fever_symmetric_test.jsonl")["verdict"] == "none found"
    assert audit(SHARED_DATA / "snli/snli_1.0_test.jsonl.gz")["claim_only"]["gain_interval"][0] > 15
