import pytest

from tests.bench.report.made_up import markdown_cells

PAPER = """
against = "dfl"
digits = 2
deviations = false

[rows]
poe = "Ours & co"
dfl = ""
bert = "BERT"

[columns]
v_1 = "Challenge"
"dev:macro_f1" = "Dev F1"
"""


@pytest.fixture
def make(stored, cli, out, tmp_path):
    def call(text):
        (path := tmp_path / "main.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
        return cli("report", "--out", out, "--table", path)

    return call


def test_it_chooses_orders_and_renames_and_is_made_again_after_new_seeds(make, stored, out):
    assert make(PAPER).status == 0
    text = (table := out / "towns/tables/main.md").read_text()
    names = [line.split("|")[1].strip() for line in text.splitlines() if line.startswith("| ")]
    assert names == ["Method", r"Ours \& co", "dfl", "BERT"]
    assert markdown_cells(table, "Method") == ["n", "Challenge", "Δ", "Dev F1", "Δ"]
    assert markdown_cells(table, "Ours")[1].startswith("**94.50**")
    assert markdown_cells(table, "BERT")[:3] == ["3", "68.50", "+0.50"]
    assert r"Ours \& co & 3 & \textbf{94.50}" in (out / "towns/tables/main.tex").read_text()
    stored.add("bert", [60, 62, 67, 71])
    assert make(PAPER).status == 0
    assert markdown_cells(table, "BERT")[:2] == ["4", "67.50"]


def test_hiding_a_row_shrinks_holms_family_only_on_request_and_never_in_silence(make, stored, out):
    for number in range(20):
        stored.add(f"other-{number}", [61, 62, 66])
    stored.add("close", [52, 54, 57])
    table, file = out / "towns/tables/main.md", 'rows = ["bert", "close"]\ncolumns = ["dev"]\nnotes = false\n'
    make(file)
    assert "Holm's correction over 24 methods (23 not shown)" in table.read_text()
    assert markdown_cells(table, "close")[2] == "+4.3"
    make(file + 'family = "shown"')
    assert "Holm's correction over 1 method (leaving out 23 more that ran)" in table.read_text()
    assert markdown_cells(table, "close")[2].startswith(r"+4.3\*")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('rows = ["po"]', "Did you mean 'poe'"),
        ('rows = ["poe", "poe"]', "listed twice"),
        ('columns = ["dev:f1"]', "Unknown metric 'f1'"),
        ('columns = ["dev:worst_group"]', "--attribute"),
        ('[columns]\ndev = "A"\nv_1 = "A"', "Two columns have the title 'A'"),
        ('[rows]\npoe = "PoE"\nagainst = "poe"', "Move it up"),
        ('[rows]\npoe = "PoE"\ndigits = 2', "Move it up"),
        ("digit = 2", "Did you mean 'digits'"),
        ("digits = 12", "from 0 to 4"),
        ('against = "nobody"', "nobody"),
        ("[rows]\npoe[alpha=1] = 'PoE'", "not valid"),
    ],
)
def test_a_mistake_is_named_with_its_file(make, out, text, message):
    result = make(text)
    assert (result.status, "main.toml" in result.err, (out / "towns").exists()) == (2, True, False)
    assert message in result.err


def test_a_users_file_of_the_same_name_is_kept(make, out):
    (mine := out / "towns/tables/main.tex").parent.mkdir(parents=True)
    mine.write_text("my paper")
    assert (make(PAPER).status, (mine.parent / "moved-aside-1/main.tex").read_text()) == (0, "my paper")
