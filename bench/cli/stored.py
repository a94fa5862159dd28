"""The options that choose among stored results, for the commands that read them."""

from pathlib import Path
from typing import Annotated

from typer import Option

from bench import names
from tasks import coarse

Out = Annotated[Path, Option(help="The results folder.")]
OneTask = Annotated[str | None, Option(help="A task's name or file. Needed if several have results.")]
OneProtocol = Annotated[str | None, Option(help="A protocol's id, or strongest. Default: the task's one last run.")]
Test = Annotated[names.Test, Option(help="crossed sees the noise of seeds and of test rows, the others of seeds only.")]
CoarseRule = Annotated[
    coarse.CoarseRule | None,
    Option(
        help="For a test set with coarser labels, such as HANS: argmax merges the best label, and sum adds the "
        "probabilities first. Default: the task's."
    ),
]
