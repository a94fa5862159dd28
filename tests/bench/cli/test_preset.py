from bench.cli.options import TrainingFlags
from bench.planning.presets import PRESETS
from tests.support import run_records


def test_the_laptop_preset_fills_in_the_flags_that_were_not_given():
    setup = TrainingFlags(max_train=500, lr=5e-5, epochs=1, preset="laptop").setup()
    recipe = setup.task("fever").recipe
    assert (recipe.model, recipe.epochs) == ("cross-encoder/ms-marco-MiniLM-L6-v2", 1)
    assert (recipe.lr, recipe.head_rate, setup.max_train, setup.max_test) == (5e-5, 1e-3, 500, 3000)
    assert setup.preset == "laptop, changed by --max-train, --lr"


def test_the_caption_names_the_preset_and_export_finds_its_table(run, cli, out, task_file, monkeypatch):
    monkeypatch.setitem(PRESETS, "laptop", {"lr": 2e-3, "max_train": 40, "max_test": 20})
    assert run("--methods", "bert", "--preset", "laptop", "--keep-weights").status == 0
    caption = (out / "towns/table.md").read_text()
    assert "(preset laptop)" in caption
    assert "dev 20 (sampled from 40" in caption
    assert {(record["rows"], record["terms"]["lr"]) for record in run_records(out).values()} == {(40, 2e-3)}
    exported = cli("export", "bert", "--task", task_file, "--out", out, "--executor", "inline").out
    assert "Nothing to train" in exported
    assert "Checked on 20 rows of dev" in exported
