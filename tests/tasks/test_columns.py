import copy
import pickle

import pytest

from tasks import InputError, Row
from tasks.data import load_data
from tasks.loading import load_task
from tests.support import with_columns

FIELDS = ("1", "A claim.", ("Evidence.",), 0, "a", None)
TASK = """labels = ["yes", "no"]
{keys}
train.sources = [{{ files = ["train.csv"] }}]
test.dev.sources = [{{ files = ["dev.csv"] }}]
"""


@pytest.fixture
def load(tmp_path):
    (tmp_path / "train.csv").write_text("claim,evidence,label,Genre,year\na,b,yes, news ,7.0\nc,d,no,,8\n")
    (tmp_path / "dev.csv").write_text("claim,evidence,label,genre\ne,f,yes,travel\n")

    def call(keys=""):
        (tmp_path / "t.toml").write_text(TASK.format(keys=keys))
        return load_data(load_task(str(tmp_path / "t.toml")))

    return call


def test_kept_columns_reach_the_rows_and_change_no_digest(load):
    plain, kept = load(), load('keep_columns = ["genre", "Year"]\nbias = "overlap"')
    assert [row.columns for row in kept.train.rows] == [{"genre": "news", "Year": "7"}, {"genre": "", "Year": "8"}]
    assert kept.tests["dev"].rows[0].columns == {"genre": "travel", "Year": ""}
    assert (kept.train.digest, kept.tests["dev"].digest) == (plain.train.digest, plain.tests["dev"].digest)
    assert (plain.task.bias, kept.task.bias) == ("claim", "overlap")
    assert plain.train.rows[0].columns == {}


def test_a_kept_column_must_be_in_the_training_file(load):
    with pytest.raises(InputError, match=r"train.csv, line 3: there is no column 'topic' among .*'genre'"):
        load('keep_columns = ["topic"]')


def test_a_row_with_columns_can_be_hashed_and_copied_but_not_changed():
    row = with_columns(Row(*FIELDS), {"genre": "news"})
    for other in (pickle.loads(pickle.dumps(row)), copy.deepcopy(row), row._replace(label=1)._replace(label=0)):
        assert ({other}, other.columns) == ({row}, {"genre": "news"})
    assert row._replace(claim="Another.").claim == "Another."
    with pytest.raises(TypeError):
        row.columns["genre"] = "travel"
