"""Users' text stays text, in every kind of output."""

# ruff: noqa: RUF001

import re
import shutil
import subprocess

import pytest

from bench.report.formats.latex_text import escape
from bench.report.tables import percent, points
from tests.bench.report.made_up import TERMS, MadeUp


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("α ≤ 0.1, Ω", r"$\alpha$ $\leq$ 0.1, $\Omega$"),
        ("µ x² β₁", r"$\mu$ x\textsuperscript{2} $\beta$\textsubscript{1}"),
        ("Erdős cafe\u0301", r"Erd\H{o}s caf\'{e}"),
        ("--lr a-b", "-{}-lr a-b"),
        ("a％b", r"a\%b"),
        ("中文", r"{\ifdefined\Umathcode{}中文\else[U+4E2D U+6587]\fi}"),
    ],
)
def test_letters_that_pdflatex_lacks_are_spelled_out(text, source):
    assert escape(text) == source


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_pdflatex_compiles_any_character_in_a_cell_and_in_a_caption(tmp_path):
    codes = [*range(0x500), *range(0x1E00, 0x2300), *range(0x2600, 0x2610), *range(0xFF00, 0xFF60), 0x4E2D, 0x1F600]
    texts = [escape("".join(map(chr, codes[start : start + 40]))) for start in range(0, len(codes), 40)]
    table = r"\begin{table}\begin{tabular}{l}%s\\%s\end{tabular}\caption{%s}\end{table}\clearpage"
    body = "\n".join(table % (text, text, text) for text in texts)
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    for _ in range(2):  # the second pass reads the captions back
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert result.returncode == 0, result.stdout[-1500:]


def test_control_characters_reach_no_table_page_or_terminal(cli, out, figures):
    odd = "a\x1b[2Jb\x00\x07\x9b\u202ec"
    MadeUp(out, ("dev", f"set {odd}"), title=odd).add_all({"bert": [5, 6], odd: [7, 9]})
    results = [cli("report", "--out", out), cli("compare", odd, "bert", "--out", out)]
    assert [result.status for result in results] == [0, 0]
    texts = [result.out for result in results] + [cli("compare", "none", "bert", "--out", out).err]
    texts += [(out / "towns" / name).read_text() for name in ("table.tex", "table.md", "report.html")]
    for text in texts:
        assert "2Jb" in text
        assert not re.search("[\x1b\x00\x07\x9b\u202e]", text)


def test_protocols_that_read_the_same_are_listed_with_what_differs(cli, out):
    terms = TERMS | {"train_digest": "aaaa", "first": "claim"}
    MadeUp(out, ("dev",), id="p1", terms=terms)
    MadeUp(out, ("dev",), id="p2", terms=terms | {"train_digest": "bbbb"})
    MadeUp(out, ("dev", "extra"), id="p3", terms=terms)
    MadeUp(out, ("dev",), id="p4", terms=terms | {"epochs": 1})
    listed = dict(re.findall(r"  (p\d)  (.*)", cli("report", "--out", out, "--protocol", "list").out))
    assert len(set(listed.values())) == 4
    assert "train digest bbbb" in listed["p2"]
    assert "test set extra absent" in listed["p1"]
    assert "first" not in listed["p1"]
    assert "digest" not in listed["p4"]


def test_equal_scores_round_alike():
    near = (0.8875 - 2e-16, 0.8875, 0.8875 + 2e-16)
    assert {(percent(share), points(0.5 - share)) for share in near} == {("88.8", "-38.8")}
