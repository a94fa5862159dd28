"""Fill the fields that older files lack, in memory, as they are read. No other module knows an older shape.

It goes by missing fields and not by the format's number, since one format had several shapes. A field whose default
in its dataclass is right for older files needs no line here.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from bench.names import BASELINE, CLAIM_ONLY, DEFAULT_TERMS, OWN, PUBLISHED_HARD_SET, SetKind
from bench.store.formats import Damaged, read_arrays, read_json
from tasks.files import checksum, digest
from tasks.spec import kind_by_name
from tasks.words import name_key

UNKNOWN = "unknown"  # an input that was not recorded: its entry is shown until a run records that input
_BUILT_IN_BIASES = ("claim", "evidence", "overlap", "words", "shallow", "weak")
# In the names of a seed's trainings. Those with seed 0 are the fitted bias models.
_TOOK_FOLDS = re.compile(
    r'"((claim|evidence|shallow)-fold|last-layer-first|poe-dirichlet)-seed|(?<!no-evidence)-only-seed0-'
)
_GUESSED_OPPOSITES = (
    "An earlier release may have guessed which label means supported, so its scores are not shown. "
    "Set supports and refutes in a task file, and run it again."
)
_REPORT_STEMS = "table metrics data published recovery controls groups slices literature scores summary"


def protocol(content: dict[str, Any]) -> dict[str, Any]:
    content.setdefault("in_distribution", next(iter(content["test_sets"]), None))
    content["terms"] = {"architecture": "cls", **DEFAULT_TERMS} | content["terms"]
    for name, described in content["test_sets"].items():
        if described.get("kind", "plain") == "plain":
            described["kind"] = _kind(name, described["origin"], content)
    return content


def _kind(name: str, origin: str, protocol: Mapping[str, Any]) -> SetKind:
    if origin.endswith("misses") or PUBLISHED_HARD_SET in origin:
        return "hard"
    if name == protocol["in_distribution"]:
        return "usual"
    if protocol.get("planted"):
        return "neutral" if name == "neutral" else "challenge"
    parents = (other for other in protocol["test_sets"] if f"{origin} ".startswith(f"{other} rows "))
    whole = next(parents, name)
    return "usual" if whole == protocol["in_distribution"] else kind_by_name(whole)


def method(content: dict[str, Any], folder: Path, stages: Path) -> dict[str, Any]:
    content.setdefault("reference", content["name"] == CLAIM_ONLY)
    if "changes" not in content:
        listed = content["name"].partition("[")[2].removesuffix("]")
        content["changes"] = {change.partition("=")[0]: change for change in re.split(r",(?=\w+=)", listed) if change}
    if "bias_head" not in content:
        content["bias_head"] = _bias_head(content, folder, stages)
    if "inputs" not in content:
        if content["name"].startswith("crossaug") and not content.get("imported") and _has_yes_or_no(folder.parent):
            content["skipped"] = _GUESSED_OPPOSITES
        content["inputs"] = {} if content.get("imported") else dict(_inputs(content, folder))
    if "folds" not in content["inputs"] and not content.get("skipped") and _took_folds(content, folder):
        content["inputs"]["folds"] = UNKNOWN
    content.pop("code", None)
    return content


def _has_yes_or_no(protocol_folder: Path) -> bool:
    labels = read_json(protocol_folder / "protocol.json")["labels"]
    return not {"yes", "no", "true", "false"}.isdisjoint(map(name_key, labels))


def _took_folds(method: Mapping[str, Any], folder: Path) -> bool:
    """Earlier releases split a user's rows by claim alone. No run records this input for a built-in task."""
    seed = min(folder.glob("seed*.json"), default=None)
    return bool(_TOOK_FOLDS.search(seed.read_text("utf-8", "replace"))) if seed else "folds" in method["settings"]


def _bias_head(method: Mapping[str, Any], folder: Path, stages: Path) -> dict[str, str]:
    """Find it among the heads that have stored logits."""
    seed = min(folder.glob("seed*.json"), default=None)
    if not seed or method["name"].partition("[")[0] == "adversarial":  # its claim head is meant to fail
        return {}
    trainings = read_json(seed)["trainings"]
    for role in [OWN] if OWN in trainings else trainings:
        logits = min((stages / trainings[role]).glob("logits/*.npz"), default=None)
        try:
            heads = read_arrays(logits) if logits else {}
        except Damaged:  # a table needs no logits
            heads = {}
        if {"pair", "claim"} <= heads.keys():
            return {"role": role, "head": "claim", "model": CLAIM_ONLY}
        if {"pair", "bias"} <= heads.keys():
            return {"role": role, "head": "bias", "model": f"{method['settings'].get('bias')}-only"}
    return {}


def _inputs(method: Mapping[str, Any], folder: Path) -> Iterator[tuple[str, str]]:
    yield f"code:{method['name'].partition('[')[0]}", method.get("code") or UNKNOWN
    if method.get("group_labels"):
        yield "attribute", UNKNOWN
    if isinstance(typed := method["settings"].get("bias"), str):
        bias, _, argument = typed.partition(":")
        if bias == "attribute":
            yield f"column:{argument}" if argument else "attribute", UNKNOWN
        elif bias not in _BUILT_IN_BIASES:
            yield f"features:{bias}-only", UNKNOWN
    if method["name"] == BASELINE:
        yield "baseline", digest(method.get("recipe", {}))
    elif method.get("recipe"):  # it ran beside the tuned baseline
        baselines = (read_json(path) for path in folder.parent.glob(f"{BASELINE}-*/method.json"))
        tuned = [baseline for baseline in baselines if baseline["name"] == BASELINE and baseline.get("selection")]
        last = max(tuned, key=lambda baseline: baseline["last_run"], default={})
        yield "baseline", digest(last.get("recipe", {}))


def card(content: dict[str, Any], folder: Path) -> dict[str, Any]:
    """An export of format 2 lists no files, but they follow from its card."""
    if "files" not in content:
        weights = [training["file"] for training in content["trainings"].values()] or ["model.safetensors"]
        names, code = ["config.json", "tokenizer.json", "tokenizer_config.json", *weights], folder / "method.py"
        if content["trainings"] and code.is_file() and digest(code.read_text("utf-8", "replace")) in content["sources"]:
            names.append(code.name)
        content["files"] = {name: checksum(folder / name) for name in names if (folder / name).is_file()}
    return content


def written(folder: Path) -> dict[str, Any]:
    """What a report without checksums holds. Any of its files may have been edited, so none has a checksum."""
    page = (folder.parent if folder.name == "figures" else folder) / "report.html"
    if not page.is_file():
        return {"files": {}, "protocol": ""}
    patterns = ["*.pdf"] if folder.name == "figures" else [f"{stem}.*" for stem in _REPORT_STEMS.split()]
    paths = (path for pattern in patterns for path in folder.glob(pattern))
    shown = re.search(rb"\. Protocol (\w+)\.</p>", page.read_bytes())
    return {
        "files": {path.name: UNKNOWN for path in paths if path.suffix in (".tex", ".md", ".csv", ".pdf")},
        "protocol": shown[1].decode() if shown else "",
    }
