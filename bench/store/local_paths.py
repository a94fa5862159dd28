"""Take this machine's folders out of what may be shared, and keep the files' own names."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

# From a path's start to its last slash. Folders' names may hold spaces, and an address such as https://a/b is no path.
_FOLDERS = re.compile(r"""(?<![\w/.~)\]}-])(?:file://)?(?:(?P<top>/[^\s/"',;]+)|~\w*|\.\.)(?:/+[^/\n"',;]+)*/+""")


def exists(value: str) -> bool:
    """Any text may be asked about."""
    with suppress(OSError, RuntimeError):
        return Path(value).expanduser().exists()
    return False


def own_name(value: str) -> str:
    """Of a value that may be a path. Any other, such as a model's id on the Hub, stays as it is."""
    is_path = value.startswith(("/", "~", "./", "../")) or exists(value)
    return (Path(value).name or value) if is_path else value


def without_folders(text: str) -> str:
    """In running text or code, where /word/word is a path only if this machine has such a top folder."""
    if (home := Path.home()).name:  # which is the user's name
        text = re.sub(rf"(?<![\w/]){re.escape(str(home))}(?![\w/.-])", "~", text)
    return _FOLDERS.sub(lambda found: found[0] if found["top"] and not exists(found["top"]) else "", text)


def without_folders_in(content: Any) -> Any:
    """In every text of JSON-like content."""
    if isinstance(content, dict):
        return {key: without_folders_in(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [without_folders_in(item) for item in content]
    return without_folders(content) if isinstance(content, str) else content
