import random
from collections import Counter
from dataclasses import replace

import nltk
import pytest

from methods import Needed, Unavailable
from methods.eda import Eda, EdaRows
from methods.text.eda_operations import Delete, Insert, Replace, Swap, candidates, words_to_change
from methods.text.thesaurus import synonym_lookup
from tasks import Row
from tasks.files import checksum
from tasks.loading import load_task
from tests.support import SHARED_DATA, needs_shared_data

CLAIM = "The U.S. film cost $3.5 million in 1994, a film by McCoy."
SYNONYMS = {"film": ["movie"], "the": ["that"], "1994": ["then"]}
TASK = replace(load_task("demo"), thesaurus=SYNONYMS)
ROW = Row("1", CLAIM, ("Some evidence .",), 1)


def many(operation, claim=CLAIM):
    random.seed(0)
    return [operation.augment(claim)[0] for _ in range(300)]


def test_how_many_words_change():
    assert (words_to_change(9, 0.1), words_to_change(25, 0.1)) == (1, 2)


def test_nine_variants_come_from_twelve_candidates_and_join_the_untouched_original():
    method = Eda(n_aug=9)
    generated = {name: stage.generate([ROW], TASK, seed=1) for name, stage in method.needs().items()}
    rows = method.prepare([ROW], Needed(generated=generated), seed=1).rows
    assert len(candidates("abcd", n_aug=9)) == 12
    assert len(rows) == 10
    assert rows[0] == ROW
    assert {(row.evidence, row.label) for row in rows} == {(ROW.evidence, ROW.label)}


def test_replace_changes_every_occurrence_and_no_stop_word_or_number():
    assert set(many(Replace(synonym_lookup(TASK), 0.1))) == {CLAIM.replace("film", "movie")}


def test_replace_keeps_capitals_and_punctuation():
    assert set(many(Replace(synonym_lookup(TASK), 0.1), "Film (film).")) == {"Movie (movie)."}


def test_insert_adds_one_synonym_anywhere():
    variants = [variant.split() for variant in many(Insert(synonym_lookup(TASK), 0.1))]
    assert {tuple(word for word in words if word not in ("movie", "that")) for words in variants} == {(*CLAIM.split(),)}
    assert {len(words) for words in variants} == {13}
    assert len({words.index("movie") for words in variants if "movie" in words}) == 12


def test_swap_moves_any_two_words_and_changes_none():
    words = ["The", "U.S.", "paid", "$3.5", "McCoy"]
    moved = set()
    for variant in many(Swap(0.1), " ".join(words)):
        assert sorted(variant.split()) == sorted(words)
        moved.add(tuple(index for index, word in enumerate(variant.split()) if word != words[index]))
    assert moved == {(one, other) for other in range(5) for one in range(other)}


def test_delete_drops_each_word_by_chance_and_keeps_one():
    kept = Counter(word for variant in many(Delete(0.25), "The u.s. Paid $3.5") for word in variant.split())
    assert kept.keys() == {"The", "u.s.", "Paid", "$3.5"}
    assert all(count / 300 == pytest.approx(0.75, abs=0.08) for count in kept.values())
    assert set(many(Delete(1.0), "one two")) == {"one", "two"}


def test_all_four_operations_are_used():
    variants = [row.claim.split() for row in EdaRows().generate([ROW] * 200, TASK, seed=1).rows]
    assert any(len(words) == 13 for words in variants)
    assert any(len(words) < 12 for words in variants)
    assert any(words.count("movie") == 2 for words in variants)
    assert any(words != CLAIM.split() and sorted(words) == sorted(CLAIM.split()) for words in variants)


def test_the_seed_alone_decides_and_the_global_generator_is_left_alone():
    rows = [ROW] * 20 + [ROW._replace(claim="Word")]
    state = random.getstate()
    first = EdaRows().generate(rows, TASK, seed=1)
    assert random.getstate() == state
    random.seed(99)
    assert EdaRows().generate(rows, TASK, seed=1) == first != EdaRows().generate(rows, TASK, seed=2)


@pytest.fixture
def served_wordnet(monkeypatch, server):
    monkeypatch.setattr(nltk.data, "path", [])
    monkeypatch.setattr("methods.text.thesaurus.WORDNET_URL", f"{server.url}/wordnet.zip")
    return server.files


@pytest.mark.parametrize(("files", "cause"), [({}, "Cannot download"), ({"/wordnet.zip": b"<html>"}, "checksum")])
def test_missing_wordnet_stops_eda_with_the_fix(served_wordnet, cache, files, cause):
    served_wordnet.update(files)
    with pytest.raises(Unavailable, match=f"{cause}.*Set NLTK_DATA"):
        EdaRows().check(load_task("fever"))
    assert not list(cache.rglob("wordnet.zip"))


@needs_shared_data
def test_wordnet_is_fetched_into_the_cache_and_gives_synonyms(monkeypatch, served_wordnet):
    served_wordnet["/wordnet.zip"] = (copy := SHARED_DATA / "nltk_data/corpora/wordnet.zip").read_bytes()
    monkeypatch.setattr("methods.text.thesaurus.WORDNET_SHA256", checksum(copy))
    synonyms = synonym_lookup(load_task("fever"))("film")
    assert {"movie", "motion picture"} <= set(synonyms)
    assert "film" not in synonyms
