"""Put an export in the place of an earlier one, in a folder that may hold the user's files by now."""

import os
import shutil
from dataclasses import asdict, replace
from pathlib import Path

from bench.export.card import CARD_FILE, Card, read_card
from bench.export.readme import README_FILE
from bench.store.formats import write_json
from tasks import InputError
from tasks.files import checksum


def replace_export(card: Card, fresh: Path, folder: Path) -> Card:
    """Move the files of `fresh` into `folder`, and save the card. Nothing moves if one is in the way."""
    ours = _written_earlier(folder)
    new = {path.relative_to(fresh).as_posix(): checksum(path) for path in sorted(fresh.rglob("*")) if path.is_file()}
    theirs = [name for name in new if name not in ours and os.path.lexists(folder / name)]
    # A model card that the user wrote or edited stays, since the model works without ours.
    if in_the_way := [name for name in theirs if name != README_FILE and not _holds(folder / name, new[name])]:
        raise InputError(
            f"{folder} holds {', '.join(in_the_way)}, which export did not write or which has changed since. "
            "Move that away, or give another --to."
        )
    card = replace(card, files={name: sha256 for name, sha256 in new.items() if name not in theirs})
    write_json(fresh / CARD_FILE, asdict(card))
    for name in card.files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name in ours - new.keys():
        (folder / name).unlink()
    for name in (*card.files, CARD_FILE):
        shutil.move(fresh / name, folder / name)
    return card


def _written_earlier(folder: Path) -> set[str]:
    """The files that are still as an export wrote them."""
    try:
        card = read_card(folder)
    except InputError:  # no card, or a damaged one
        return set()
    present = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_symlink()}
    return {name for name in present & card.files.keys() if _holds(folder / name, card.files[name])}


def _holds(path: Path, sha256: str) -> bool:
    return path.is_file() and checksum(path) == sha256
