import json
import shutil

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import bench
from bench.evaluating.measures import Sample
from tasks import InputError
from tests.support import json_lines, read_csv, save_classifier, write_task

NLI = ["contradiction", "neutral", "entailment"]
MAP = "entailment=SUPPORTS,contradiction=REFUTES"


def pairs(count=400):
    """The evidence decides the label, and "only" in the claim gives it away in 3 rows of 4."""
    records = []
    for index in range(count):
        refuted, misleads = index % 2 == 1, index % 8 < 2
        claim = f"p{index} {'only' if refuted != misleads else 'also'} lives in t{index}"
        evidence = f"p{index} {'left' if refuted else 'loves'} t{index}"
        records.append({"claim": claim, "evidence": evidence, "label": "REFUTES" if refuted else "SUPPORTS"})
    return records


def reader(batch):
    supported = (claim.split()[0] == evidence.split()[0] and "loves" in evidence for claim, evidence in batch)
    return ["SUPPORTS" if answer else "REFUTES" for answer in supported]


def guesser(batch):
    return ["refutes." if "only" in claim else [{"label": " Supports", "score": 0.9}] for claim, _ in batch]


@pytest.fixture
def data(tmp_path):
    (tmp_path / "pairs.jsonl").write_text(json_lines(pairs()))
    return tmp_path / "pairs.jsonl"


@pytest.fixture
def toml(tmp_path):
    return write_task(tmp_path / "data", "no-model-is-needed")


@pytest.fixture(scope="session")
def nli_folder(tmp_path_factory):
    return save_classifier(tmp_path_factory.mktemp("models") / "nli", NLI, initializer_range=1.0)


def test_a_model_that_follows_the_cue_is_told_from_one_that_reads(data, out):
    found = bench.evaluate([guesser, reader], data, words="only", out=out)
    by_set = {(record["model"], record["test_set"]): record for record in found.records}
    test, neutral = by_set["guesser", "test"], by_set["guesser", "neutral"]
    assert [test[key] for key in ("n", "accuracy", "auroc", "worst_group", "same_after_swap")] == [
        400,
        75,
        None,
        0,
        100,
    ]
    assert test["ci_low"] < 75 < test["ci_high"] < 81
    assert (neutral["accuracy"], neutral["fall"]) == pytest.approx((50, 25), abs=2)
    assert by_set["reader", "neutral"]["fall"] == 0
    text = "\n".join(found.verdict)
    assert text.startswith("guesser shows signs of a shortcut.\nIt answers ")
    assert (
        "to 100% of the SUPPORTS rows of test in which only is present, against 0% of the other SUPPORTS rows" in text
    )
    assert "on neutral, where the claim alone is of no use" in text
    assert "reader shows no clear sign of a shortcut" in text
    assert "and on 0% of those that it had called SUPPORTS" in text
    assert "Against guesser, reader differs significantly in accuracy: +25.0 on test" in text
    assert "speaks of these checkpoints, and not of their methods" in text
    assert "We do not know what a model was trained on" in text
    assert json.loads((out / "pairs/evaluation/evaluation.json").read_text()) == found.records
    assert len(read_csv(out / "pairs/evaluation/predictions.csv")) == sum(record["n"] for record in found.records)
    assert not (out / "runs").exists()


def test_a_preference_for_the_commoner_label_is_no_sign(tmp_path, out):
    records = [{"claim": f"p{n} lives", "evidence": f"e{n}", "label": "no" if n % 5 else "yes"} for n in range(500)]
    (path := tmp_path / "skewed.jsonl").write_text(json_lines(records))
    found = bench.evaluate(
        lambda batch: ["no" if int(text[1:]) % 10 else "yes" for _, text in batch], path, words="absent", out=out
    )
    assert "The attribute absent is not checked" in found.verdict[-2]
    assert found.records[1]["fall"] > 10
    assert "no clear sign" in found.verdict[0]


@pytest.mark.parametrize(
    ("shape", "labels"),
    [
        (lambda p: [{"SUPPORTS": 1 - q, "refutes": q} for q in p], None),
        (lambda p: np.log(np.column_stack([p, 1 - p])), None),
        (lambda p: np.column_stack([1 - p, p]), ["SUPPORTS", "REFUTES"]),
        (
            lambda p: ([{"label": "no", "score": q}, {"label": "yes", "score": 1 - q}] for q in p),
            {"yes": "SUPPORTS", "no": "REFUTES"},
        ),
    ],
)
def test_scores_in_any_usual_shape_give_an_auroc(data, out, shape, labels):
    def refuted(batch):
        return np.array([0.1 + 0.5 * ("only" in claim) + len(evidence) / 100 for claim, evidence in batch])

    (record,) = bench.evaluate(
        lambda batch: shape(refuted(batch)), data, labels=labels, test_set="test", out=out
    ).records
    scores = refuted([(row["claim"], row["evidence"]) for row in pairs()])
    expected = 100 * roc_auc_score([row["label"] == "REFUTES" for row in pairs()], scores)
    assert (record["accuracy"], record["auroc"]) == pytest.approx((75, expected))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda batch: "SUPPORTS", "got 8 rows, and returned 'SUPPORTS'"),
        (lambda batch: ["SUPPORTS"], "returned 1 answers"),
        (lambda batch: [0.7] * len(batch), "returned 0.7 for a row"),
        (lambda batch: np.ones((len(batch), 3)), "a list of 2 numbers, for SUPPORTS, REFUTES"),
        (lambda batch: [[np.nan, 1]] * len(batch), r"returned \[nan, 1\]"),
        (lambda batch: [1] * len(batch), "labels="),
    ],
)
def test_a_wrong_shape_is_refused_before_any_model_starts(toml, out, function, message):
    asked = []
    with pytest.raises(InputError, match=message):
        bench.evaluate([lambda batch: asked.append(batch) or guesser(batch), function], toml, out=out)
    assert len(asked) == 1


def test_a_functions_answers_are_reused_by_its_revision_and_hold_no_text(data, out):
    asked = []

    def rambler(batch):
        asked.extend(batch)
        return [f"I think {claim}" if "only" in claim else "SUPPORTS" for claim, _ in batch]

    counts = []
    for rambler.revision in (1, 1, 2):
        found = bench.evaluate(rambler, data, test_set="test", out=out)
        counts.append(len(asked))
    assert counts == [708, 708, 1416]
    assert "is 37.5 (" in found.verdict[-2]
    assert "50% of its answers there match no label, and count as wrong" in found.verdict[-2]
    assert {label for path in out.glob("runs/*/*/logits/*") for label in np.load(path)["labels"]} == {
        "supports",
        "(no label)",
    }


def test_the_command_gives_what_transformers_gives_and_sets_the_exit_status(cli, nli_folder, toml, out):
    from transformers import pipeline

    rows = [json.loads(line) for line in (toml.parent / "dev.jsonl").read_text().splitlines()]
    inputs = [{"text": row["evidence"], "text_pair": row["claim"]} for row in rows]
    given = (loaded := pipeline("text-classification", nli_folder, top_k=None))(inputs)
    answers = [{"entailment": "SUPPORTS", "contradiction": "REFUTES"}.get(own[0]["label"]) for own in given]
    entailed = [entry["score"] for own in given for entry in own if entry["label"] == "entailment"]
    accuracy = 100 * np.mean([answer == row["label"] for answer, row in zip(answers, rows, strict=True)])
    auroc = 100 * roc_auc_score([row["label"] == "SUPPORTS" for row in rows], entailed)
    assert None in answers
    assert accuracy > 1
    for unfit in (loaded, loaded.model):
        with pytest.raises(InputError, match="model's name"):
            bench.evaluate(unfit, toml, out=out)

    command = "evaluate", nli_folder, "--task", toml, "--out", out, "--labels", MAP, "--test-set", "dev"
    result = cli(*command, "--json", "--fail-below", accuracy)
    (record,) = json.loads(result.out)
    assert (result.status, record["model"], record["n"]) == (0, "nli", 40)
    assert (record["accuracy"], record["auroc"]) == pytest.approx((accuracy, auroc))
    result = cli(*command, "--fail-below", accuracy + 0.1)
    assert (result.status, "row/s" in result.err, "Failed: nli has accuracy" in result.err) == (1, False, True)
    assert (
        "It reads the evidence first. Of its labels, contradiction counts as REFUTES, neutral counts as wrong"
        in " ".join(result.out.split())
    )
    assert cli(*command, "--fail-below", 50, "--metric", "worst_group").status == 2
    assert "max_length must be from 8" in cli(*command, "--max-length", 2).err  # a tokeniser would ignore it


def test_one_flag_serves_models_with_other_labels_and_one_name(nli_folder, toml, tmp_path, out):
    other = save_classifier(tmp_path / "nli", ["REFUTES", "SUPPORTS"])
    found = bench.evaluate([nli_folder, other], toml, labels=MAP, test_set="hard", out=out)
    assert [(record["model"], record["test_set"]) for record in found.records] == [
        ("nli (1)", "hard"),
        ("nli (2)", "hard"),
    ]


def test_an_export_answers_as_it_does_in_its_table(run, cli, task_file, tmp_path, out):
    run("--methods", "clever", "--keep-weights")
    flags = "--task", task_file, "--out", out
    assert cli("export", "clever", *flags, "--executor", "inline", "--to", tmp_path / "mine").status == 0
    records = json.loads(cli("evaluate", tmp_path / "mine", *flags, "--json").out)
    scores = {row["test_set"]: row for row in read_csv(out / "towns/scores.csv") if row["method"] == "clever"}
    assert {record["test_set"]: record["accuracy"] for record in records} == pytest.approx(
        {name: float(row["accuracy"]) for name, row in scores.items()}, abs=1e-3
    )


def test_test_sets_alone_are_enough_and_coarse_slices_are_judged(tmp_path, out):
    def row(index, label, heuristic=""):
        texts = {"sentence1": f"{label} {heuristic} {index}", "sentence2": f"claim {index}"}
        return {"pairID": index, "gold_label": label, "heuristic": heuristic, "genre": "any", **texts}

    cells = [(label, heuristic) for label in ("entailment", "non-entailment") for heuristic in ("overlap", "order")]
    (tmp_path / "heuristics_evaluation_set.txt").write_text(json_lines(row(n, *cells[n % 4]) for n in range(120)))

    def follower(batch):
        return ["entailment" if "overlap" in text or text.startswith("ent") else "neutral" for _, text in batch]

    found = bench.evaluate(follower, "mnli", data_dir=tmp_path, test_set="hans", out=out)
    assert [part["accuracy"] for part in found.records[0]["slices"]] == [0, 100, 100, 100]
    assert (
        found.verdict[1]
        == "It answers entailment to 100% of the non-entailment rows of hans in which heuristic is overlap."
    )


def test_without_training_rows_the_probe_is_fitted_out_of_fold(toml, data, out, capsys):
    (toml.parent / "train.jsonl").unlink()
    shutil.copy(data, toml.parent / "dev.jsonl")
    found = bench.evaluate(guesser, toml, out=out)
    assert [(record["test_set"], round(record["accuracy"], -1)) for record in found.records] == [
        ("dev", 80),
        ("neutral", 50),
    ]
    assert "fitted out of fold" in " ".join(capsys.readouterr().err.split())


def test_the_test_over_clusters_is_students_on_independent_rows_and_ignores_copies():
    ours, theirs = np.random.RandomState(0).rand(2, 200) < [[0.8], [0.7]]
    expected = stats.ttest_rel(1.0 * ours, 1.0 * theirs).pvalue
    for copies in (1, 5):
        sides = [Sample(np.repeat(side, copies), np.repeat(range(200), copies)) for side in (ours, theirs)]
        assert sides[0].minus(sides[1]).p == pytest.approx(expected)
        assert sides[0].interval == pytest.approx(Sample(ours, np.arange(200)).interval)
    apart = Sample(ours, np.arange(200)).minus(Sample(theirs, np.arange(200, 400)))
    assert apart.p == pytest.approx(stats.ttest_ind(1.0 * ours, 1.0 * theirs).pvalue, rel=0.05)
