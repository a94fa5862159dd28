"""What a bundle holds beside its tables: the results, their commands and files, and a page to start from."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

import tomlkit

from bench.judging.recovery import by_strength
from bench.judging.results import Results
from bench.report import captions
from bench.report.markdown import escape
from bench.store.commands import Command, save_command, stored_commands
from bench.store.formats import naming_damage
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
    "Run these inside the unpacked folder. `inputs/` has the task files and plug-ins as they were then. Data files "
    "and local models stand by their names alone: bring your own copy, and name the data's folder with `--data-dir`."
)


def add_results(out: Path, reported: Sequence[Protocol], to: Path) -> tuple[Arguments, list[str]]:
    """Copy them with the commands that made them. Returns those commands' arguments, the earliest first, and notes."""
    found, notes = [], []
    for protocol in _with_other_strengths(ScoreStore(out), reported):
        notes += copy_protocol(protocol, out, to)
        commands, unrecorded = _commands_behind(out, protocol)
        found += commands
        for command in commands:
            save_command(to, protocol.task, command)
            notes += command.notes
            with naming_damage(out / "runs" / "commands" / protocol.task):
                files = command.plugins | {name: tomlkit.dumps(keys) for name, keys in command.task_files.items()}
            for name, text in files.items():
                if not (to / name).resolve().is_relative_to((to / "inputs").resolve()):
                    raise InputError(f"A command's record in {out} is refused: {name!r} would lie outside inputs/.")
                write_text(to / name, text)
        if unrecorded:
            names = ", ".join(row.name for row in ScoreStore(to).methods(protocol) if row.fingerprint in unrecorded)
            notes.append(f"{protocol.task}: no command is on record for {names}. Repeat the command to record it.")
    arguments = (tuple(command.arguments) for command in sorted(found, key=lambda command: command.last_run))
    return list(dict.fromkeys(arguments)), list(dict.fromkeys(notes))


def _with_other_strengths(store: ScoreStore, reported: Sequence[Protocol]) -> list[Protocol]:
    """The report on a planted cue draws on several protocols."""
    planted = [Results(store, protocol) for protocol in reported if protocol.planted]
    others = [one.summary.stored.protocol for stored in planted for one in by_strength(stored)]
    return list({(one.task, one.id): one for one in (*others, *reported)}.values())


def _commands_behind(out: Path, protocol: Protocol) -> tuple[list[Command], set[str]]:
    """Without those that a later one repeats. Also the fingerprints of the trained rows that have no command."""
    rows = [row for row in ScoreStore(out).methods(protocol) if not row.imported]
    seeds, tuned = {row.fingerprint: 0 for row in rows}, {row.method for row in rows if row.selection}
    oracles = {row.name: row.fingerprint for row in rows if row.oracle}  # theirs change with the seeds that finish
    found, tasks = [], dict.fromkeys([protocol.tuned_task, protocol.task])
    for command in reversed([one for task in tasks for one in stored_commands(out, task)]):
        if command.arguments[0] == "tune":
            if tuned & {name.partition("[")[0] for name in command.rows}:
                found.append(command)
        elif command.protocol == protocol.id:
            made = {oracles.get(name, row["fingerprint"]): row["seeds"] for name, row in command.rows.items()}
            if added := {one: count for one, count in made.items() if count > seeds.get(one, count)}:
                found.append(command)
                seeds |= added
    return found, {fingerprint for fingerprint, count in seeds.items() if not count}


def _trained_with(folder: Path) -> list[dict[str, str]]:
    """Each different set of versions and hardware among the folder's trainings."""
    store, found = ScoreStore(folder), []
    for protocol in store.protocols():
        for row in store.methods(protocol):
            for seed in store.scores_by_seed(protocol, row):
                for training in store.trainings(protocol, row, seed).values():
                    record = training.record
                    facts = record.get("software", {}) | {key: record.get(key) for key in ("device", "precision")}
                    if (known := {name: value for name, value in facts.items() if value}) not in found:
                        found.append(known)
    return list(filter(None, found))


def readme(folder: Path, archive: str, reports: Arguments, commands: Arguments, notes: Sequence[str]) -> str:
    """`reports` are the flags of each `report` that the tables were made with."""
    protocols = ScoreStore(folder).protocols()
    versions = [f"Trained with {_named(facts)}." for facts in _trained_with(folder)]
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
    """Indented, since no text can end such a block of code."""
    lines = "\n".join(f"python -m bench {shlex.join(arguments)}" for arguments in commands).splitlines()
    return "\n".join(f"    {line}" for line in lines)
