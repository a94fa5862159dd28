"""Shorten a value that may be a path, since a folder's name may be a person's. Prose and code are never searched."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tasks.spec import HUB_PREFIX

_PREFIX = re.compile(r"^\w+:(?!//)")  # as in weak:MODEL


def last_part(value: str) -> str:
    """Drop the folders of a text that has some."""
    return renamed(value, paths_in(value))


def without_local_folders(value: str) -> str:
    """Drop the folders, unless the value is an id on the Hub. Only the machine that runs a command can tell."""
    name = value.rpartition(":")[2]
    is_id = re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and not Path(name).suffix[1:].isalpha()
    return value if value.startswith(HUB_PREFIX) or (is_id and not os.access(name, os.F_OK)) else last_part(value)


def paths_in(settings: object) -> dict[str, str]:
    """Find each text among the settings that has folders, with its last part."""
    if isinstance(settings, dict | list | tuple):
        values = settings.values() if isinstance(settings, dict) else settings
        return {path: name for value in values for path, name in paths_in(value).items()}
    path = _PREFIX.sub("", settings) if isinstance(settings, str) else ""
    return {path: Path(path).name} if "/" in path and any(map(str.isalpha, path)) else {}  # a fraction has none


def renamed(content: Any, names: Mapping[str, str]) -> Any:
    """Replace those paths in every text of JSON-like content."""
    if names and isinstance(content, dict):
        return {renamed(key, names): renamed(value, names) for key, value in content.items()}
    if names and isinstance(content, list | tuple):
        return [renamed(item, names) for item in content]
    for path in sorted(names, key=len, reverse=True) if isinstance(content, str) else ():
        content = content.replace(path, names[path])
    return content
