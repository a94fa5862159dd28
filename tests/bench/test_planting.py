import pytest
from tokenizers import ByteLevelBPETokenizer
from transformers import BertTokenizer, PreTrainedTokenizerFast

from bench.models.tokens import TokenCache
from bench.planning.planting import parse_strengths, unused_words
from bench.request import read_keywords
from methods.crossaug import RuleRows
from tasks import InputError, Row
from tasks.data import load_data
from tasks.loading import load_task
from tasks.planted import Planted, plant
from tests.support import WORDS


def tokenizer_of(*words):
    tokens = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *words]
    return BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})


def strengths(typed):
    return parse_strengths(read_keywords({"plant": typed})[0].plant)


@pytest.mark.parametrize(("typed", "named"), [("90", "90"), ("0,9", "0"), ("nan", "nan"), ("high", "high")])
def test_what_is_no_share_is_named(typed, named):
    with pytest.raises(InputError, match=f"such as 0.9 or 0.7,0.8,0.9, not '{named}'"):
        strengths(typed)


def test_strengths_are_read_as_typed_or_as_python_gives_them():
    assert strengths("0.9, 70%,.9") == strengths([0.9, 0.7]) == [0.7, 0.9]
    assert strengths(1) == [1]
    with pytest.raises(InputError, match="--plant is empty"):
        strengths(",")


def test_a_cue_is_one_known_token_that_the_rows_hold_neither_as_a_word_nor_as_a_piece():
    tokenizer = tokenizer_of("walnut", "kettle", "saddle", "pil", "##low", "##s", "zebra", "a", "42")
    rows = [Row("1", "WALNUT, again", ("two kettles", "pillow"), 0)]
    assert list(unused_words(tokenizer, rows)) == ["saddle", "zebra"]


def test_a_cue_is_one_token_at_the_start_of_a_text_for_a_tokeniser_that_marks_spaces():
    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(["saddle walnut", "kettle kettle"] * 5, show_progress=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=trained._tokenizer)
    found = list(unused_words(tokenizer, [Row("1", "a kettle", (), 0)]))
    assert found[0] == "saddle"
    assert not {"walnut", "kettle"} & {*found}


@pytest.mark.parametrize("place", ["claim", "evidence"])
@pytest.mark.parametrize("first", ["claim", "evidence"])
def test_truncation_never_cuts_the_cue(task_file, place, first):
    data, cues = load_data(load_task(str(task_file))), ("walnut", "kettle")
    tokenizer = tokenizer_of(*cues, *map(str.lower, WORDS))
    rows = plant(data, Planted(1, place, cues, data.train)).train.rows
    for text in ("pair", "sentences", place):
        examples = TokenCache(tokenizer, 8, first).by_row(rows, text)
        assert all(tokenizer.vocab[cues[row.label]] in own[0][0] for row, own in zip(rows, examples, strict=True))


def test_a_negated_claim_keeps_the_cue_of_its_source_so_that_crossaug_weakens_the_shortcut(task_file):
    data = load_data(load_task(str(task_file)))
    data = plant(data, Planted(1, "claim", ("walnut", "kettle"), data.train))
    added = RuleRows().generate(data.train.rows, data.task, 0).rows
    assert {row.label for row in added} == {0, 1}
    assert all("walnut" in row.claim and "kettle" not in row.claim for row in added)
