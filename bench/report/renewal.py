"""After new scores, write each remembered report that shows them again."""

from dataclasses import replace
from pathlib import Path

from rich.console import Console

from bench.console import plain_console
from bench.judging.results import Options
from bench.report.derived import REMEMBERED, DerivedReport
from bench.store.formats import naming_damage, read_json, write_json
from bench.store.own_files import is_ours, written
from bench.store.scores import Protocol, ScoreStore
from tasks.errors import InputError


def renew_reports(out: Path, scored: Protocol, console: Console) -> None:
    for path in sorted(out.glob(f"{REMEMBERED}/*.json")):
        try:
            with naming_damage(path):
                content = read_json(path)
                report = DerivedReport(**content["report"])
                report = replace(report, options=Options(**content["report"]["options"]))
                shown, was_removed = [(task, key) for task, key in content["shows"]], content["removed"]
                place = report.place(out, shown)
        except InputError:
            console.print(f"Note: {path} cannot be read, so a report is not renewed. Delete it, and use report.")
            continue
        if scored.task not in dict(shown) or not ((before := _contents(place)) or was_removed):
            continue
        if not all(map(is_ours, before)):
            console.print(f"Note: {place} is not renewed, since you have edited it.")
            continue
        try:
            with (quiet := plain_console()).capture():
                protocols = report.write(out, _protocols(report, shown, scored, ScoreStore(out)), quiet)
        except InputError as error:
            write_json(path, content | {"removed": True})
            for file in before:
                file.unlink(missing_ok=True)
            if before:
                console.print(f"Note: {place} is out of date, and is removed until it can be made again. {error}")
            continue
        if _contents(place) != before:
            console.print(f"Renewed {place}")
        if (scored.task, scored.id) not in ((protocol.task, protocol.id) for protocol in protocols):
            console.print(f"Note: {place} still shows another protocol. To change that, repeat its report command.")


def _protocols(
    report: DerivedReport, shown: list[tuple[str, str]], scored: Protocol, store: ScoreStore
) -> list[Protocol]:
    """Those shown so far. Unless the user named it, one gives way to `scored` if that adds or corrects test sets."""
    stored, protocols = {(one.task, one.id): one for one in store.protocols(skip_damaged=True)}, []
    for task, key in shown:
        if not (protocol := stored.get((task, key))):
            raise InputError(f"The protocol {key} of {task} is damaged or missing.")
        is_superseded = scored.shares_methods_with(protocol) and protocol.test_sets.keys() <= scored.test_sets.keys()
        protocol = scored if is_superseded and key != report.protocol else protocol
        protocols.append(replace(protocol, coarse_rule=report.coarse_rule or protocol.coarse_rule))
    return protocols


def _contents(place: Path) -> dict[Path, bytes]:
    """Read what is left of a report's files."""
    if place.suffix:
        files = [place, place.with_suffix(".md")]
    else:
        files = [folder / name for folder in (place, place / "figures") for name in written(folder)["files"]]
    return {file: file.read_bytes() for file in files if file.is_file()}
