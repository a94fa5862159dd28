"""What a bundle holds beside its tables: the results, their commands and files, and a page to start from."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import tomlkit

from bench.judging.recovery import by_strength
from bench.judging.results import Results
from bench.report import captions
from bench.report.formats.markdown import escape
from bench.store.commands import Command, save_command, shared_keys, stored_commands
from bench.store.formats import naming_damage, read_json
from bench.store.paths import paths_in, renamed
from bench.store.provenance import software
from bench.store.scores import Protocol, ScoreStore
from bench.store.sharing import copy_protocol
from tasks.errors import InputError
from tasks.files import write_text

Arguments = Sequence[Sequence[str]]  # of several commands
_README = """\
# Results of debias-bench

{experiments}

Open `report.html` in a task's folder. The LaTeX tables, figures and CSV files lie beside it.
The stored scores are in `runs/` and `sets/`. No text of the data is included.

## Build the tables again

This needs debias-bench {version} or later, and no GPU, model or data. It runs no code from this archive.

{from_archive}

Or, inside the unpacked folder:

{from_folder}

## Train again

{commands}

## Versions

{versions}
{notes}"""
_ON_COMMANDS = (
    "Run these inside the unpacked folder. Files and local models that `inputs/` does not hold stand by their names "
    "alone: bring your own copy, and name the data's folder with `--data-dir`."
)
_WITHOUT_CODE = "Task files and plug-ins are left out. The option --with-code adds them."
_WITH_CODE = (
    "inputs/ has the plug-ins as they were written, with any path in them, and the task files without folders, "
    "comments, url and thesaurus."
)


def add_results(out: Path, reported: Sequence[Protocol], to: Path, *, with_code: bool) -> tuple[Arguments, list[str]]:
    """Copy them with the commands that made them. Returns those commands' arguments, the earliest first, and notes."""
    found, notes = [], []
    for protocol in _with_other_strengths(ScoreStore(out), reported):
        notes += copy_protocol(protocol, out, to)
        commands, recorded = _commands_behind(out, protocol)
        paths = paths_in([entry.settings for entry in ScoreStore(out).records(protocol)])
        for command in commands:
            if command.task_files or command.plugins:
                notes.append(_WITH_CODE if with_code else _WITHOUT_CODE)
            # The records of earlier releases kept relative paths in these.
            task_files = {name: shared_keys(keys) for name, keys in command.task_files.items()}
            entries = {renamed(name, paths): entry for name, entry in command.rows.items()}
            shared = replace(command, rows=entries, task_files=task_files)
            if not with_code:
                names = {place: Path(place).name for place in (*task_files, *command.plugins)}
                arguments = tuple(renamed(command.arguments, names))
                shared = replace(shared, arguments=arguments, task_files={}, plugins={}, notes=())
            found.append(shared)
            save_command(to, protocol.task, shared)
            notes += shared.notes
            with naming_damage(out / "runs" / "commands" / protocol.task):
                files = shared.plugins | {name: tomlkit.dumps(keys) for name, keys in shared.task_files.items()}
            for name, text in files.items():
                if not (to / name).resolve().is_relative_to((to / "inputs").resolve()):
                    raise InputError(f"A command's record in {out} is refused: {name!r} would lie outside inputs/.")
                write_text(to / name, text)
        shown = ScoreStore(to).methods(protocol)  # under the names that the bundle gives them
        if lacking := ", ".join(entry.name for entry in shown if not (entry.imported or entry.fingerprint in recorded)):
            notes.append(f"{protocol.task}: no command is on record for {lacking}. Repeat the command to record it.")
    ordered = (command.arguments for command in sorted(found, key=lambda command: command.last_run))
    return list(dict.fromkeys(ordered)), list(dict.fromkeys(notes))


def _with_other_strengths(store: ScoreStore, reported: Sequence[Protocol]) -> list[Protocol]:
    """The report on a planted cue draws on several protocols."""
    planted = [Results(store, protocol) for protocol in reported if protocol.planted]
    others = [at.summary.stored.protocol for stored in planted for at in by_strength(stored)]
    return list({(protocol.task, protocol.id): protocol for protocol in (*others, *reported)}.values())


def _commands_behind(out: Path, protocol: Protocol) -> tuple[list[Command], set[str]]:
    """Find the commands that no later one repeats, and the fingerprints of the entries that they made."""
    entries, found = ScoreStore(out).methods(protocol), []
    tuned = {entry.method for entry in entries if entry.selection}
    oracles = {entry.name: entry.fingerprint for entry in entries if entry.oracle}  # which depend on finished seeds
    alike = filter(protocol.shares_methods_with, ScoreStore(out).protocols(protocol.task))
    seeds = {(other.id, entry.fingerprint): 0 for other in alike for entry in entries}  # that `found` runs
    tasks = dict.fromkeys([protocol.tuned_task, protocol.task])
    for command in reversed([command for task in tasks for command in stored_commands(out, task)]):
        made = {(command.protocol, oracles.get(name, run.fingerprint)): run.seeds for name, run in command.rows.items()}
        if command.arguments[0] == "tune":
            if tuned & {name.partition("[")[0] for name in command.rows}:
                found.append(command)
        elif added := {version: count for version, count in made.items() if count > seeds.get(version, count)}:
            found.append(command)
            seeds |= added
    return found, {fingerprint for (_, fingerprint), count in seeds.items() if count}


def _trained_with(folder: Path) -> list[str]:
    """Each different set of versions and hardware among the folder's trainings."""
    records = map(read_json, sorted(folder.glob("runs/stages/*/run.json")))
    facts = (run.get("software", {}) | {key: run.get(key) for key in ("device", "precision")} for run in records)
    return list(dict.fromkeys(filter(None, map(_named, facts))))


def readme(folder: Path, archive: str, reports: Arguments, commands: Arguments, notes: Sequence[str]) -> str:
    """`reports` are the flags of each `report` that the tables were made with."""
    protocols = ScoreStore(folder).protocols()
    versions = [f"Trained with {facts}." for facts in _trained_with(folder)]
    return _README.format(
        experiments=_listed(captions.describe_protocols(protocols)),
        version=software()["debias-bench"],
        from_archive=_typed([["report", "--from", archive, "--out", "rebuilt"]]),
        from_folder=_typed([["report", "--out", ".", "--no-examples", *flags] for flags in reports]),
        commands=f"{_ON_COMMANDS}\n\n{_typed(commands)}" if commands else "No command is on record.",
        versions=_listed([*versions, f"The tables were made with {_named(software())}."]),
        notes=f"\n## Notes\n\n{_listed(notes)}\n" if notes else "",
    )


def _named(facts: Mapping[str, str | None]) -> str:
    return ", ".join(f"{name} {value}" for name, value in facts.items() if value)


def _listed(items: Sequence[str]) -> str:
    return "\n".join(f"- {escape(item)}" for item in items)


def _typed(commands: Arguments) -> str:
    """Indent the commands, since no text can end such a block of code."""
    lines = "\n".join(f"python -m bench {shlex.join(arguments)}" for arguments in commands).splitlines()
    return "\n".join(f"    {line}" for line in lines)
