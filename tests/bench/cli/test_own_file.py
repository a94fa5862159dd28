"""One spreadsheet through the commands, as its owner would chain them."""

from tests.support import ROOT, read_csv, town_records


def test_every_command_means_the_same_task_columns_and_labels(cli, out, tmp_path, encoder_folder, registry):
    lines = [
        f"{record['claim']},a link,{record['evidence']},{1 if record['label'] == 'SUPPORTS' else -1}"
        for record in town_records(105)
    ]
    data, model = tmp_path / "my demo.csv", tmp_path / "model"
    data.write_text("\n".join(["claim,evidence,context,label", *lines]))
    where = "--task", data, "--out", out
    training = *where, "--evidence", "context", "--model", encoder_folder, "--executor", "inline"
    run = "run", *training, "--seeds", 1, "--epochs", 1, "--keep-weights", "--methods"
    assert cli(*run, "clever").status == 0
    assert cli("compare", "clever", "bert", *where).status == 0
    assert cli("export", "bert", *training, "--to", model).status == 0
    assert cli("predict", model, data).out == cli("predict", model, data, "--evidence", "context").out
    assert cli("predict", model, data).out != cli("predict", model, data, "--evidence", "evidence").out

    questions, answers = tmp_path / "questions.csv", tmp_path / "answers.csv"
    assert cli("import", questions, "--write-set", "all", *where).status == 0
    assert cli("predict", model, questions, "--to", answers).status == 0
    assert {row["prediction"] for row in read_csv(answers)} <= {"1", "-1"}
    assert "is the name of a method" in cli("import", answers, "--as", "BERT", *where).err
    assert cli("import", answers, "--as", "hinge-poe", *where).status == 0
    rows = read_csv(out / "my-demo/summary.csv")
    assert {row["delta"] for row in rows if row["method"] == "hinge-poe"} == {"0.0000"}
    assert "name of imported predictions" in cli(*run, ROOT / "examples/hinge_poe.py").err


def test_a_file_that_is_called_like_a_built_in_task_never_means_that_task(cli, out, encoder_folder):
    flags = "--methods", "bert", "--seeds", 1, "--max-train", 32, "--model", encoder_folder, "--executor", "inline"
    cli("run", *flags, "--out", out)
    assert "Unknown stored task 'demo-data'" in cli("report", "--task", "demo.csv", "--out", out).err
