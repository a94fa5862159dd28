"""What papers did and found: CLEVER's and CICR's in papers.toml and published.csv, and others in literature.toml."""

import csv
import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from bench.names import BASELINE, Metric
from bench.store.scores import Protocol
from tasks.coarse import CoarseRule


@dataclass(frozen=True)
class Paper:
    name: str
    title: str
    citation: str
    differences: list[str]


@dataclass(frozen=True)
class Claim:
    """`method` beats `over` on `test_set`."""

    method: str
    published_as: str
    over: str
    test_set: str

    @property
    def methods(self) -> tuple[str, str]:
        return self.method, self.over


@dataclass(frozen=True)
class PublishedExperiment:
    paper: Paper
    task: str
    architecture: str
    test_sets: list[str]
    tables: dict[str, list[str]]  # each one's methods
    claims: list[Claim]
    figures: dict[tuple[str, str], tuple[str, str]]  # accuracy and deviation as printed, by method and test set
    train_rows: int | None = None
    test_rows: dict[str, int] = field(default_factory=dict)
    recipe: dict[str, float] = field(default_factory=dict)
    differences: list[str] = field(default_factory=list)
    metric: Metric = "accuracy"
    coarse_rule: CoarseRule | None = None
    attribute: str = ""  # of its groups
    obstacles: list[str] = field(default_factory=list)  # what sets every run of ours apart from it

    @property
    def name(self) -> str:
        return self.task + (f"-{self.architecture}" if self.architecture != "cls" else "")

    def is_run_by(self, protocol: Protocol) -> bool:
        is_alike = (protocol.task, protocol.terms["architecture"]) == (self.task, self.architecture)
        return is_alike and bool(protocol.encoder)

    def gain(self, claim: Claim) -> float:
        """The published gain as a share, like every accuracy here."""
        ours, theirs = (float(self.figures[name, claim.test_set][0]) for name in (claim.published_as, claim.over))
        return (ours - theirs) / 100


@cache
def experiments() -> list[PublishedExperiment]:
    folder = files(__package__)
    published = list(csv.DictReader((folder / "published.csv").read_text(encoding="utf-8").splitlines()))
    found = []
    for name, content in tomllib.loads((folder / "papers.toml").read_text(encoding="utf-8")).items():
        paper = Paper(name, content["title"], content["citation"], content["differences"])
        found += [_experiment(paper, described, published) for described in content["experiments"]]
    return found


@cache
def literature() -> list[PublishedExperiment]:
    """Each has the claim that its methods beat its baseline on its last test set."""
    found = []
    for name, content in tomllib.loads((files(__package__) / "literature.toml").read_text(encoding="utf-8")).items():
        paper, by_method = Paper(name, name, content.pop("citation"), []), content.pop("figures")
        figures = {
            (method, test_set): printed.partition(" ± ")[::2]
            for method, line in by_method.items()
            for test_set, printed in zip(content["test_sets"], line, strict=True)
        }
        claimed_on, tables = content["test_sets"][-1], {"main": list(by_method)}
        claims = [Claim(method, method, BASELINE, claimed_on) for method in by_method if method != BASELINE]
        content |= {"architecture": "cls", "tables": tables, "claims": claims, "figures": figures}
        found.append(PublishedExperiment(paper, **content))
    return found


def experiment_of(protocol: Protocol) -> PublishedExperiment | None:
    return next((experiment for experiment in experiments() if experiment.is_run_by(protocol)), None)


def _experiment(paper: Paper, content: dict[str, Any], published: list[dict[str, str]]) -> PublishedExperiment:
    content.setdefault("architecture", "cls")
    claims = [
        Claim(claim["method"], claim.get("published_as", claim["method"]), claim["over"], test_set)
        for claim in content.pop("claims")
        for test_set in claim["on"]
    ]
    figures = {
        (line["method"], line["test_set"]): (line["accuracy"], line["std"])
        for line in published
        if (line["task"], line["architecture"]) == (content["task"], content["architecture"])
    }
    return PublishedExperiment(paper, claims=claims, figures=figures, **content)
