"""The test sets' texts, for example cases. They live in the cache, so that stored runs can be shared without them."""

from collections.abc import Sequence
from pathlib import Path

from bench.store.formats import read_json, write_json
from bench.store.scores import GoldSet
from tasks import Row
from tasks.files import cache_folder


def save_texts(digest: str, rows: Sequence[Row]) -> None:
    write_json(_path(digest), {"texts": [(row.claim, row.evidence_text) for row in rows]}, indent=None)


def stored_texts(gold: GoldSet) -> list[tuple[str, str]] | None:
    """Each row's claim and evidence, if this machine has run the task."""
    if not (path := _path(gold.scored_as)).is_file():
        return None
    texts = read_json(path)["texts"]
    return [(texts[position][0], texts[position][1]) for position in gold.positions]


def _path(digest: str) -> Path:
    return cache_folder() / "texts" / f"{digest}.json"
