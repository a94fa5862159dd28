"""What each paper's tables need."""

from dataclasses import dataclass

from tasks.recipe import ArchitectureName


@dataclass(frozen=True)
class Part:
    task: str
    methods: tuple[str, ...]
    architecture: ArchitectureName = "cls"


_CLEVER = ("bert", "clever", "clever-oracle")
_EXPERTS = ("poe", "poe-temps", "poe-dirichlet")
_CICR = (
    *("bert", "rubi", "dfl", "poe"),
    *(f"cicr-{fusion}{ablation}" for fusion in ("fc", "sum") for ablation in ("", "-no-ci", "-no-cr", "-fused")),
)

SUITES = {
    "clever": (
        Part("fever", _CLEVER, "kernelgat"),  # first, so that OUT/fever/ ends up showing the main table
        Part("fever", (*_CLEVER, "eda", "crossaug", "rew", *_EXPERTS)),
        Part("fever-mh", (*_CLEVER, *_EXPERTS)),
        Part("multifc", _CLEVER),
    ),
    "cicr": (Part("snli", _CICR), Part("fever3", (*_CICR, "rew", "self-debias"))),
}
