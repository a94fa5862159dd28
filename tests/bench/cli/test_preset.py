import pytest

from bench.planning.experiments import requested_task, settled_flags
from bench.request import Request
from tasks.data import load_data
from tests.support import SHARED_DATA, needs_shared_data, run_records


def test_the_laptop_preset_fills_in_the_flags_that_were_not_given():
    request = Request(max_train=500, lr=5e-5, epochs=1, preset="laptop")
    recipe, flags = (task := requested_task(request, "fever")).recipe, settled_flags(request, task)
    assert (recipe.model, recipe.epochs) == ("cross-encoder/ms-marco-MiniLM-L6-v2", 1)
    assert (recipe.lr, recipe.head_rate, flags["max_train"], flags["max_test"]) == (5e-5, 1e-3, 500, 3000)


@pytest.mark.parametrize(("task", "head", "rows"), [("fever", "pooled", 4000), ("snli", "tokens", 10000)])
def test_the_preset_differs_by_task_and_the_papers_recipe_keeps_their_head(task, head, rows):
    loaded = requested_task(laptop := Request(preset="laptop"), task)
    assert (loaded.recipe.bias_head, settled_flags(laptop, loaded)["max_train"]) == (head, rows)
    assert requested_task(Request(), task).recipe.bias_head == "pooled"


def test_only_the_preset_reads_its_own_source_and_it_reads_no_other():
    def addresses(**flags):
        return [source.url or "" for source in requested_task(Request(**flags), "snli").train.sources]

    (sample,) = addresses(preset="laptop")
    assert sample.endswith("/snli/train.csv")
    assert sample not in addresses() + addresses(preset="laptop", max_train=50_000)


@needs_shared_data
def test_the_published_snli_sample_is_read_as_its_converted_copy():
    def rows(**flags):
        data = load_data(requested_task(Request(**flags), "snli"), SHARED_DATA)
        return [(row.claim, row.evidence, row.label) for row in data.train.rows]

    published = rows(preset="laptop")
    assert len(published) == 18_000
    assert len(set(published) - set(rows())) <= 1


def test_the_caption_names_the_preset_and_export_finds_its_table(run, cli, out, task_file, encoder_folder):
    task_file.write_text(task_file.read_text() + "laptop = { lr = 2e-3, max_train = 40, max_test = 20 }")
    assert run("--methods", "poe", "--preset", "laptop", "--model", encoder_folder, "--keep-weights").status == 0
    caption = (out / "towns/table.md").read_text()
    for part in ("(preset laptop, changed by --model)", "dev 20 (sampled from 40", "bias heads on token states"):
        assert part in caption
    assert {(record["rows"], record["terms"]["lr"]) for record in run_records(out).values()} == {(40, 2e-3)}
    exported = cli("export", "poe", "--task", task_file, "--out", out, "--executor", "inline").out
    assert "Nothing to train" in exported
    assert "Checked on 20 rows of dev" in exported
