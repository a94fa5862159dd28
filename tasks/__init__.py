"""What is learned and tested: task files, rows, readers and downloads. Imports no torch."""

from tasks.errors import InputError
from tasks.rows import Row
from tasks.spec import Task

__all__ = ["InputError", "Row", "Task"]
