import csv
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tasks import InputError
from tasks.loading import load_task
from tasks.own_data import read_unlabelled
from tasks.reading import records
from tasks.reading.readers import read_records, to_rows
from tests.support import json_lines

FEVER = load_task("fever-mh")
HEADER = ["claim", "evidence", "label"]
TABLE = [["Zoë, the flyer", 'She said "yes";\nthen she flew.', "SUPPORTS"], ["N/A", "null", "REFUTES"]]
seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def read(path, content, member=None):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    rows, _ = to_rows(read_records(path, member, HEADER), FEVER.train, FEVER)
    return [[row.claim, " | ".join(row.evidence), FEVER.labels[row.label]] for row in rows]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_xlsx(**sheets):
    from openpyxl import Workbook

    book, content = Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def as_parquet(columns, metadata=None):
    from pyarrow import parquet, table

    content = io.BytesIO()
    parquet.write_table(table(columns, metadata=metadata), content)
    return content.getvalue()


def objects(table):
    return [dict(zip(HEADER, row, strict=True)) for row in table]


def by_column(table):
    return dict(zip(HEADER, map(list, zip(*table, strict=True)), strict=True))


WRITERS = {
    "rows.csv": lambda table: as_csv([HEADER, *table]).encode(),
    "rows.tsv": lambda table: as_csv([HEADER, *table], delimiter="\t").encode(),
    "rows.jsonl": lambda table: json_lines(objects(table)).encode(),
    "rows.json": lambda table: json.dumps(objects(table), ensure_ascii=False, indent=1).encode(),
    "rows.parquet": lambda table: as_parquet(by_column(table)),
    "rows.xlsx": lambda table: as_xlsx(data=[HEADER, *table]),
}
texts = st.text(" \n,;|\"'\\#aZé漢\u2028😀", min_size=1, max_size=12).map(str.strip).filter(bool)
tables = st.lists(st.tuples(texts, texts, st.sampled_from(FEVER.labels)).map(list), min_size=1, max_size=6)


@pytest.mark.parametrize("name", WRITERS)
@seeded
@given(table=tables, gzipped=st.booleans())
def test_any_table_comes_back_from_every_format(tmp_path_factory, name, table, gzipped):
    content = WRITERS[name](table)
    path = tmp_path_factory.getbasetemp() / (name + ".gz" * gzipped)
    assert read(path, gzip.compress(content) if gzipped else content) == table


@settings(seeded, max_examples=200)
@given(
    table=tables,
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    titles=st.lists(st.sampled_from([[], ["Claims, checked; v2"], ["Claim", "", ""], ["Exported", "today"]])),
    spell=st.sampled_from([str, str.upper, str.title, " {} ".format, "{}\xa0".format]),
    bom=st.booleans(),
)
def test_a_csv_reads_the_same_however_it_is_saved(
    tmp_path_factory, table, separator, quoting, line_end, titles, spell, bom
):
    body = [cells for claim, evidence, label in table for cells in ([claim, evidence, spell(label)], ["", "", ""])]
    text = as_csv([*titles, map(spell, HEADER), *body], delimiter=separator, quoting=quoting, lineterminator="\n")
    assert read(tmp_path_factory.getbasetemp() / "saved.csv", "\ufeff" * bom + text.replace("\n", line_end)) == table


@pytest.mark.parametrize("name", [*WRITERS, "rows.csv.gz"])
@seeded
@given(start=st.floats(0, 1), length=st.integers(0, 4000), junk=st.binary(max_size=4))
def test_a_damaged_file_is_read_or_named_and_never_crashes(tmp_path_factory, name, start, length, junk):
    content = WRITERS[name](TABLE) if name in WRITERS else gzip.compress(WRITERS["rows.csv"](TABLE), mtime=0)
    cut = int(start * len(content))
    try:
        read(tmp_path_factory.getbasetemp() / name, content[:cut] + junk + content[cut + length :])
    except InputError as error:
        assert name in str(error)


@pytest.mark.parametrize(
    "table",
    [
        [['"An open quote', "a", "SUPPORTS"], ['closed at 12"', "b", "REFUTES"]],
        [['"An open quote', "a", "SUPPORTS"], ["b", 'closed at 12"', "REFUTES"]],
        [['"An open quote', 'closed in the next cell"', "SUPPORTS"], ["b", "c", "REFUTES"]],
        [['"Hello," she said', '"whole"', "SUPPORTS"]],
        [['"never closed', "a", "SUPPORTS"], ["b", "c", "REFUTES"]],
    ],
)
def test_bare_quotes_in_a_tsv_swallow_no_row(tmp_path, table):
    assert read(tmp_path / "snli.txt", "".join("\t".join(row) + "\n" for row in [HEADER, *table])) == table


@pytest.mark.parametrize("ends", [("", ""), ("", "\tchecked"), ("\t", ""), ("\t", "\t")])
def test_bare_quotes_join_no_rows_that_leave_off_an_optional_column(tmp_path, ends):
    text = 'label\tclaim\tevidence\tnote\nSUPPORTS\ta\t"open{}\nREFUTES\tb\t2"{}\n'.format(*ends)
    assert read(tmp_path / "rows.tsv", text) == [["a", '"open', "SUPPORTS"], ["b", '2"', "REFUTES"]]


def test_a_tsv_with_a_quoted_header_has_no_bare_quotes(tmp_path):
    table = [["a\tb\tc\nd\te", "f", "SUPPORTS"]]
    assert read(tmp_path / "rows.tsv", as_csv([HEADER, *table], delimiter="\t", quoting=csv.QUOTE_ALL)) == table


def test_a_quoted_tab_is_text_in_a_full_row_and_doubtful_among_short_ones(tmp_path):
    path, header = tmp_path / "rows.tsv", "label\tclaim\tevidence\tnote\n"
    assert read(path, header + 'SUPPORTS\t"a\tb"\tc\t\n') == [["a\tb", "c", "SUPPORTS"]]
    assert read(path, header + 'SUPPORTS\t"a\tb"\tc\n') == [['"a', 'b"', "SUPPORTS"]]
    with pytest.raises(InputError, match="line 2: there is a tab between two quotes"):
        read(path, header + 'SUPPORTS\t"a\tb"\tc\nREFUTES\td\te\n')


@pytest.mark.parametrize(
    "document", [{"version": 2, "data": objects(TABLE)}, by_column(TABLE), json_lines(objects(TABLE))]
)
def test_the_usual_layouts_of_a_json_file(tmp_path, document):
    assert read(tmp_path / "rows.json", document if isinstance(document, str) else json.dumps(document)) == TABLE


@pytest.mark.parametrize(
    ("cell", "evidence"),
    [
        ('["One.", "It\'s two."]', "One. | It's two."),
        ("['One.', \"It's two.\"]", "One. | It's two."),
        ("['One.'\n \"It's two.\"]", "One. | It's two."),
        ("[['Page', 3, 'One.']]", "One."),
        ("[1] One. [2]", "[1] One. [2]"),
        ('["One"] or [two]', '["One"] or [two]'),
    ],
)
def test_a_list_written_into_a_cell_is_a_list_of_sentences(tmp_path, cell, evidence):
    assert read(tmp_path / "rows.csv", as_csv([HEADER, ["a", cell, "REFUTES"]]))[0][1] == evidence


def test_a_header_is_found_under_a_title_without_knowing_its_names(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("Our system;;\n\n;Yes;No\n1;0,2;0,8\n;Yes;No\n2;0,5;0,5\n")
    assert [record.fields for record in read_records(path)] == [
        {"yes": "0,2", "no": "0,8"},
        {"yes": "0,5", "no": "0,5"},
    ]


def test_a_workbook_is_read_from_the_sheet_with_the_columns(tmp_path):
    path, notes = tmp_path / "rows.xlsx", [["Author", "Ada"], ["Date", "today"]]
    assert read(path, as_xlsx(about=notes, data=[["Title"], [], HEADER, *TABLE])) == TABLE
    two = as_xlsx(train=[HEADER, TABLE[0]], test=[HEADER, TABLE[1]])
    with pytest.raises(InputError, match="the sheets 'train' and 'test' could each be the data"):
        read(path, two)
    assert read(path, two, member="test") == [TABLE[1]]


def test_a_parquet_file_of_the_hub_gives_its_labels_by_name(tmp_path):
    features = {"info": {"features": {"label": {"names": ["REFUTES", "SUPPORTS"]}}}}
    content = as_parquet(by_column(TABLE) | {"label": [1, 0]}, {"huggingface": json.dumps(features)})
    assert read(tmp_path / "rows.parquet", content) == TABLE


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "claim,evidence,label\na,b, c,SUPPORTS\n", "line 2: 4 cells, but the table has 3 columns"),
        ("a.csv", 'claim,evidence,label\n"a\nb",c,REFUTES\n"d,e,SUPPORTS\nf,g,REFUTES\n', "line 4: a quoted cell"),
        ("a.tsv", 'claim\tevidence\tlabel\n"a\nb"\tc\tREFUTES\n"d\te\tSUPPORTS\n', "line 2: only 1 of the table's 3"),
        ("a.csv", "claim,evidence,label,Label\na,b,SUPPORTS,REFUTES\n", "line 1: 2 columns are called 'label'"),
        (
            "a.csv",
            ("claim,evidence,label\n" + "a,b,REFUTES\n" * 999 + "é").encode("cp1252") + b",",
            "line 1001: .*UTF-8",
        ),
        ("a.jsonl", '{"claim": "\\ud83d", "evidence": "", "label": "-"}', "line 1: the claim holds half of a char"),
        ("a.json", json.dumps({"train": objects(TABLE), "test": objects(TABLE)}), "several lists of rows"),
        ("a.json", '[\n{"claim": "a",}]', "line 2: this is not valid JSON"),
        ("a.xls", "", "Save it as .xlsx or .csv"),
    ],
    ids=range(9),
)
def test_an_ambiguous_file_is_named_with_line_and_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path / name, content)


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl", "rows.json", "rows.parquet"])
def test_a_long_row_is_read_and_one_past_the_limit_is_refused(tmp_path, name):
    table = [["a", "b" * (records.LONGEST_ROW // 2), "REFUTES"]]
    assert read(tmp_path / name, WRITERS[name](table)) == table
    with pytest.raises(InputError, match="more than 1,000,000 characters"):
        read(tmp_path / name, WRITERS[name]([["a", "b" * records.LONGEST_ROW, "REFUTES"]]))


def test_a_document_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "LARGEST_DOCUMENT", 1000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read(tmp_path / "rows.json.gz", gzip.compress(b" " * 2000))


def test_rows_to_predict_on_all_stay_in_their_order_with_unique_ids(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("ID,Hypothesis,Premise\n7.0,a,b\n7,,c\n,d,\n7#2,e,f\n")
    rows = [row for row, _ in read_unlabelled(path)]
    assert [(row.id, row.claim, row.evidence) for row in rows] == [
        ("7", "a", ("b",)),
        ("7#2", "", ("c",)),
        ("row3", "d", ()),
        ("7#2#2", "e", ("f",)),
    ]
