"""Take this machine's folders out of what may be shared, and keep the files' own names."""

import os
import re
from pathlib import PureWindowsPath
from typing import Any

# From a path's start to its last separator. Folders' names may hold spaces, and an address such as https://a/b is none.
_FOLDERS = re.compile(
    r"""(?<![\w/.~)\]}-])(?:file://)?(?:(?P<root>/[^\s/"',;]+)|~\w*|\.\.|[A-Z]:)(?:[/\\]+[^/\\\n"',;]+)*[/\\]+"""
)


def own_name(value: str) -> str:
    """Of a value that may be a path. Any other, such as a model's id on the Hub, stays as it is."""
    is_path = re.match(r"[/~]|\.\.?[/\\]|[A-Z]:[/\\]", value) or os.path.exists(value)
    return (PureWindowsPath(value).name or value) if is_path else value  # it knows both kinds of separator


def without_folders(text: str) -> str:
    """In running text or code, where /word/word is a path only if this machine has such a top folder."""
    text = re.sub(rf"(?<![\w/]){re.escape(os.path.expanduser('~'))}(?=[\"'\s]|$)", "~", text)
    return _FOLDERS.sub(lambda found: "" if not found["root"] or os.path.isdir(found["root"]) else found[0], text)


def without_folders_in(content: Any) -> Any:
    """In every text of JSON-like content."""
    if isinstance(content, dict):
        return {key: without_folders_in(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [without_folders_in(item) for item in content]
    return without_folders(content) if isinstance(content, str) else content
