import json
import math
import random
import shlex

import numpy as np
import pytest

from bench.audit.features import Texts
from bench.audit.models import bag_of_words
from bench.audit.phrases import give_aways
from bench.audit.probes import grade, held_out_logits, measure, strength
from bench.execution.forecast import Hardware
from tests.support import SHARED_DATA, json_lines, needs_shared_data, read_csv, run_python

WORDS = [f"w{number}" for number in range(60)]


def records(count, cue_in=None, seed=0):
    """Random words. "did not" stands in 80% of the REFUTES rows of the `cue_in` side, and in no other."""
    chance, made = random.Random(seed), []
    for number in range(count):
        record = {side: " ".join(chance.sample(WORDS, 6)) for side in ("claim", "evidence")}
        record |= {"id": number, "label": chance.choice(["SUPPORTS", "REFUTES"])}
        if cue_in and record["label"] == "REFUTES" and chance.random() < 0.8:
            record[cue_in] = f"{record[cue_in].split(maxsplit=2)[2]} did not"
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
    assert (found["verdict"], found["grade"], found["bias"]) == ("shortcut", "strong", [side])
    assert (probe["shortcut"], found[f"{other}_only"]["shortcut"]) == (True, False)
    assert probe["accuracy_interval"][0] < probe["accuracy"] < probe["accuracy_interval"][1]
    assert probe["accuracy"] == pytest.approx(90, abs=4)
    phrases = found["give_aways" if side == "claim" else "evidence_give_aways"]["REFUTES"]
    assert {"did not": 1.0}.items() <= {phrase["phrase"]: phrase["p_label"] for phrase in phrases}.items()


def test_random_labels_show_nothing_even_if_every_row_is_repeated(audit, save):
    found = audit(save(records(500) * 3))
    assert (found["verdict"], found["give_aways"]) == ("none found", {"REFUTES": [], "SUPPORTS": []})
    assert found["duplicates"]["rows"] == 1000


def run_probe(model, clusters, labels, classes):
    return measure(held_out_logits(model, clusters, labels, classes), clusters, labels)


def test_random_labels_raise_few_false_alarms():
    texts, chance = Texts([record["claim"] for record in records(200)], 2), np.random.RandomState(0)
    drawn = [(chance.rand(200) < share).astype(int) for share in (0.5, 0.25) * 30]
    assert sum(run_probe(bag_of_words(texts, labels, 2), texts.of_row, labels, 2).shortcut for labels in drawn) <= 3


@pytest.mark.parametrize(
    ("measured", "at_least", "expected"),
    [(2, 1.9, "none"), (5, 1, "slight"), (19.9, 15, "slight"), (20, 1, "strong"), (30, -1, "none")],
)
def test_the_grade_goes_by_the_size_of_an_effect_that_chance_does_not_explain(measured, at_least, expected):
    assert grade(measured, at_least) == expected


def probe_of(answers, labels):
    """Of a model that is sure of its answers."""
    classes = labels.max() + 1
    return run_probe(lambda seen, held: 50 * np.eye(classes)[answers[held]], np.arange(len(labels)), labels, classes)


def test_one_point_on_many_balanced_rows_is_certain_and_still_no_shortcut():
    labels = np.arange(100_000) % 2
    probe = probe_of(np.where(np.arange(100_000) < 51_000, labels, 1 - labels), labels)
    assert probe.gain_interval[0] > 0
    assert (probe.gain, probe.strength, probe.grade, probe.shortcut) == (1, 2, "none", False)


def test_a_few_rows_of_rare_labels_do_not_hide_a_shortcut():
    labels = np.array([0, 1] * 500 + [2, 3, 4] * 10)
    probe = probe_of(np.where(np.arange(1030) < 700, labels, 1 - labels % 2), labels)
    assert (probe.balanced_accuracy, probe.chance, probe.strength) == (70, 50, 40)


def test_a_cue_for_a_rare_label_is_strong_although_the_majority_is_not_beaten(audit, save):
    rows = [row | {"label": "REFUTES" if row["id"] % 10 == 0 else "SUPPORTS"} for row in records(1500)]
    for row in rows:
        row["claim"] += " only" * (row["id"] % 10 < 3)
    probe = audit(save(rows))["claim_only"]
    assert (probe["majority"], probe["grade"]) == (90, "strong")
    assert probe["gain"] < 1


def test_overlap_is_found_where_neither_side_tells_and_fails_the_gate(audit, cli, save):
    rows = [row | {"evidence": row["claim"]} if row["label"] == "SUPPORTS" else row for row in records(400)]
    found = audit(path := save(rows))
    assert cli("audit", path, "--fail-above", 20).status == 1
    assert (found["claim_only"]["grade"], found["overlap_only"]["grade"]) == ("none", "strong")
    assert "overlap" in found["bias"]


def test_words_is_named_only_if_it_finds_more_than_either_side(audit, save):
    rows = records(800)
    for row in rows:  # half of the REFUTES rows have the cue in the claim, and the others in the evidence
        if row["label"] == "REFUTES":
            side = ("claim", "evidence")[row["id"] % 2]
            row[side] = f"never {row[side].partition(' ')[2]}"
    assert audit(save(rows))["bias"] == ["claim", "evidence", "words"]


@pytest.mark.parametrize("shared", ["claim", "evidence"])
def test_near_copies_with_random_labels_are_no_shortcut_and_need_no_group(audit, save, shared):
    rng = random.Random(0)
    originals = [row | {shared: " ".join(f"t{rng.randrange(10**6)}" for _ in range(10))} for row in records(300)]
    rows = [
        other | {"label": row["label"], shared: f"RT u{other['id']} {row[shared]}"}
        for row, other in zip(originals * 3, records(900, seed=1), strict=True)
    ]
    found = audit(save(rows))
    assert (found["verdict"], found["related_rows"]) == ("none found", 900)
    assert "--group" not in found["next_command"]


def reviews(count):
    """The last word gives the label. One row in 20 is from a forum, and nine in ten of those are bad."""
    for row in records(count):
        from_forum = row["id"] % 20 == 0
        label = ("bad" if row["id"] % 200 else "good") if from_forum else ("good", "bad")[row["id"] // 20 % 2]
        yield {"my review": f"{row['claim']} {label}ish", "label": label, "site": "forum" if from_forum else "shop"}


def test_the_words_of_single_texts_are_not_called_a_shortcut(audit, cli, save):
    path = save(reviews(400))
    found = audit(path, "--text", "my review")
    assert found["words_only"]["accuracy"] == 100
    assert (found["verdict"], found["grade"], found["words_only"]["shortcut"]) == ("cannot tell", None, False)
    assert (found["claim_only"], found["overlap_only"]) == (None, None)
    result = cli("audit", path, "--text", "my review", "--fail-above", 0)
    assert (result.status, "claim" in result.out) == (0, False)


def test_a_rare_value_that_gives_the_label_away_is_strong_and_its_groups_are_counted(audit, cli, save):
    arguments = save(reviews(2000)), "--text", "my review", "--attribute", "site"
    found = audit(*arguments)
    forum, shop = found["attribute"]["values"]
    assert (forum["groups"], shop["groups"]) == ({"bad": 90, "good": 10}, {"bad": 950, "good": 950})
    assert (forum["label"], forum["share"], forum["overall_share"]) == ("bad", 90, 52)
    assert (forum["strength"], forum["grade"], shop["grade"]) == (pytest.approx(100 * 38 / 48), "strong", "none")
    assert found["attribute_only"]["strength"] < 10
    assert cli("audit", *arguments, "--fail-above", 20).status == 1
    command = shlex.split(cli("audit", *arguments).out.splitlines()[-1])
    assert command[6:14] == [*arguments[1:], "--bias", "attribute", "--methods", "poe,clever,group-dro"]


def test_an_attribute_drawn_at_random_is_no_shortcut(audit, save):
    rng = random.Random(0)
    found = audit(save([row | {"site": rng.randrange(30)} for row in records(600)]), "--attribute", "site")
    assert max(value["strength"] for value in found["attribute"]["values"]) > 20
    assert (found["verdict"], found["attribute_only"]["grade"]) == ("none found", "none")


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


def test_a_strength_is_not_rounded_before_it_is_graded_or_shown():
    assert (strength(0.6, 0.5), strength(0.59998, 0.5)) == (20, 19.996)


def test_the_gate_fails_only_above_the_strength_that_the_verdict_grades(audit, cli, save):
    biased, clean = save(records(300, "claim")), save(records(300), "clean.jsonl")
    found = audit(biased)["claim_only"]["strength"]
    gates = [(biased, found - 0.1), (biased, found), (clean, 0), (clean, -1)]
    assert [cli("audit", path, "--fail-above", points).status for path, points in gates] == [1, 0, 0, 2]


def test_the_report_ends_with_a_command_and_keeps_the_users_text_as_text(cli, save):
    rows = [{"my text": r["claim"], "premise": "e", "label": f"\x1b[2J[b]{r['label']}"} for r in records(300, "claim")]
    path = save(rows)
    out = cli("audit", path, "--claim", "my text").out
    assert "\x1b" not in out
    assert r"\x1b[2J[b]REFUTES" in out
    command = shlex.split(out.splitlines()[-1])
    assert command[3:10] == ["run", "--task", str(path), "--claim", "my text", "--bias", "claim"]


@pytest.mark.parametrize(
    ("kind", "rate", "flags"),
    [
        ("cuda", 1e13, "--seeds 5"),
        ("cuda", 1e9, "--seeds 3"),
        ("cpu", 1e13, "--seeds 5"),
        ("cpu", 1e11, "--preset laptop --epochs 4 --seeds 5"),
        ("cpu", 1e8, "--preset laptop --seeds 3"),
    ],
)
def test_the_suggested_run_is_the_fullest_that_takes_under_an_hour(audit, save, monkeypatch, kind, rate, flags):
    monkeypatch.setattr("bench.audit.suggestion.local_hardware", lambda machine: Hardware(kind, "X", {"fp32": rate}))
    found = audit(save(records(3000, "claim")))
    assert found["next_command"].endswith(f"--bias claim --methods poe,clever {flags}")
    assert (found["next_seconds"] < 3600) == flags.endswith("5")
    assert found["on_next"].startswith("Estimated time")


def test_the_suggestion_warns_if_the_neutral_set_would_be_too_small(audit, save):
    assert "may give no verdict" in audit(save(records(300, "claim")))["on_next"]


def test_each_row_is_written_with_a_weight_and_its_faults(audit, save, task_file, tmp_path):
    train = [row | {"weight": -1.5, "note": "=1+1"} for row in records(400, "claim")]
    other = {"SUPPORTS": "REFUTES", "REFUTES": "SUPPORTS"}[train[1]["label"]]
    train += [train[0] | {"id": "copy"}, train[1] | {"id": "other", "label": other}, train[2] | {"label": "-"}]
    save(train, "data/train.jsonl")
    save([train[3], *records(9, seed=1)], "data/dev.jsonl")
    found = audit(task_file, "--rows", tmp_path / "rows.csv")
    rows = read_csv(tmp_path / "rows.csv")
    assert len(rows) == found["rows_used"] == 402
    marked = {mark: [row["id"] for row in rows if row[mark] == "true"] for mark in ("duplicate", "conflict", "leak")}
    assert marked == {"duplicate": ["copy"], "conflict": ["1", "other"], "leak": ["3"]}
    assert {(row["note"], row["input_weight"]) for row in rows} == {("'=1+1", "-1.5")}
    assert all(float(row["bias_prob"]) + float(row["weight"]) == pytest.approx(1) for row in rows)
    refuted = [row for row in rows if row["label"] == "REFUTES"]
    weights = [np.median([float(r["weight"]) for r in refuted if ("did not" in r["claim"]) == cue]) for cue in (1, 0)]
    assert weights[0] < 0.1 < 0.6 < weights[1]


def test_the_rows_file_never_takes_the_inputs_place(cli, tmp_path):
    (data := tmp_path / "data.csv").write_text(text := "claim,evidence,label\n" + "a,b,yes\nc,d,no\n" * 3)
    (link := tmp_path / "link.csv").symlink_to(data)
    assert [cli("audit", data, "--rows", to).status for to in (data, link, tmp_path / "rows.txt")] == [2, 2, 2]
    assert data.read_text() == text


def test_an_audit_downloads_nothing(cli, audit, save, server, task_file):
    save(records(30), "data/train.jsonl")
    (task_file.parent / "dev.jsonl").unlink()
    download = f'["dev.jsonl"], url = "{server.url}/dev.jsonl", sha256 = "0"'
    task_file.write_text(task_file.read_text().replace('["dev.jsonl"]', download))
    assert "dev: not checked. The dev set is not on this machine." in audit(task_file)["notes"][0]
    assert not server.asked


def test_an_audit_imports_no_model_and_no_ray():
    result = run_python("-X", "importtime", "-m", "bench", "audit", "demo")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "Verdict: shortcut" in result.stdout
    assert not imported & {"transformers", "ray", "datasets", "rensa"}


@needs_shared_data
def test_real_symmetric_has_no_claim_only_shortcut_and_real_snli_a_strong_one(audit):
    assert audit(SHARED_DATA / "fever/fever_symmetric_test.jsonl")["claim_only"]["grade"] == "none"
    snli = audit(SHARED_DATA / "snli/snli_1.0_test.jsonl.gz")
    assert (snli["grade"], snli["bias"]) == ("strong", ["claim"])
