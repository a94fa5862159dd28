"""What an exported folder says about itself."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.store import migrate
from bench.store.formats import naming_damage, read_json
from tasks import InputError
from tasks.spec import Columns

CARD_FILE = "debias-bench.json"
METHOD_FILE = "method.py"
BIAS_FILE = "bias/bias.py"


@dataclass(frozen=True)
class Card:
    method: str
    version: int
    settings: dict[str, Any]
    sources: list[str]  # digests of the plug-in's code, if it is one
    labels: list[str]
    columns: list[str | None]  # of the claim and the evidence in the training file where named, or of the single text
    first: str  # "text" for single texts
    max_length: int
    architecture: str
    task: str
    encoder: str
    seed: int
    # By role: a weights `file`, the fitted `arrays`, and the folder of an `encoder` of its own.
    # Empty if the folder is a transformers classifier.
    trainings: dict[str, dict[str, Any]]
    files: dict[str, str] = field(default_factory=dict)  # the SHA-256 of each one that the export wrote, by its path
    bias_sources: list[str] = field(default_factory=list)  # digests of the bias model's code, if that is a user's
    bias_head: str = "pooled"
    claim_length: int | None = 64  # None follows `max_length`
    own_class_token: bool = False  # if not, the heads read an encoder's first token, also XLNet's
    kept_head: bool = False  # the encoder is then a classifier without its last layer

    @property
    def single_text(self) -> bool:
        return self.first == "text"

    @property
    def trained_on(self) -> Columns:
        return Columns(text=self.columns[0] or "text") if self.single_text else Columns(*self.columns)


def read_card(folder: Path) -> Card:
    if not (path := folder / CARD_FILE).is_file():
        raise InputError(f"{folder} is not a folder that export wrote: it has no {CARD_FILE}.")
    with naming_damage(path):
        return Card(**migrate.card(read_json(path), folder))
