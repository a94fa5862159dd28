"""The reference entry of a task with a planted shortcut."""

from methods.base import Method


class Clean(Method, name="clean"):
    """The baseline, trained on the rows as they were before planting. Only --plant adds it, so it is not registered."""

    title = "Clean"
    caveat = "The baseline trained with no cue, and tested on the same rows as the others."
