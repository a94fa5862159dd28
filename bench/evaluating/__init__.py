"""Test finished models for shortcuts: open each, score it, measure, and write the answer. Nothing is trained."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console
from tqdm.auto import tqdm

from bench.evaluating.measures import Evaluated, Swap, answers_on, tested_on, with_other_evidence
from bench.evaluating.models import Export, Function
from bench.evaluating.report import Evaluation
from bench.export.card import CARD_FILE, read_card
from bench.models.classifier import classifier_labels, first_text
from bench.models.labels import known_labels, match_labels, read_order
from bench.request import Machine, Request, listed
from bench.stages.score import Answers, FinishedClassifier, Scoring
from bench.store.own_files import write_files
from bench.store.stages import StageStore
from methods.pretrained.checkpoints import find_checkpoint
from tasks import InputError, Task
from tasks.loading import load_task
from tasks.recipe import Recipe
from tasks.splits import Split, TaskData
from tasks.untrained import load_test_data
from tasks.words import name_key

_BATCH = 32  # rows for a function
_LOGGED_SECONDS = 60  # between two lines of progress, where there is no terminal


@dataclass(frozen=True)
class Options:
    """The flags that `evaluate` has besides a request's. Commas separate several values."""

    words: str = ""
    test_set: str = ""
    method_file: str | None = None
    bias_file: str | None = None


class _Opened(NamedTuple):
    model: FinishedClassifier | Export | Function
    matched: Mapping[str, str]  # our label for the key of each of its own
    notes: Sequence[str] = ()  # for its caption


def evaluate(
    models: Sequence[Any], request: Request, machine: Machine, options: Options, console: Console
) -> tuple[Evaluation, Path]:
    """Return the evaluation, and the folder that it was written to. Notes go to the `console`."""
    if not models:
        raise InputError("Give one or more models.")
    machine.require_here()
    task, only = _task(request, options), listed([options.test_set])
    opened = [_open(model, task, request, machine, options, shared=len(models) > 1) for model in models]
    opened = _named_apart(opened)
    data = load_test_data(task, request.data_dir, request.max_test, only)
    for note in data.notes:
        console.print(f"Note: {note}", soft_wrap=False)
    names = [name for name in data.task.test | data.subsets if name in data.tests | data.subsets]
    if not (names := [name for name in names if name in only or not only]):
        raise InputError(f"There are no rows in {', '.join(only)}. Choose another --test-set.")
    store = StageStore(machine.out, lambda text: console.print(f"Note: {text}"))
    for model in (own.model for own in opened):
        if isinstance(model, Function) and not (model.terms and store.has(Scoring(model, store), ())):
            model.try_on(data.rows_of(names[0]))
    evaluation = Evaluation(task, [_evaluated(own, data, names, store) for own in opened])
    for note in write_files(folder := machine.out / task.name / "evaluation", evaluation.files()):
        console.print(note)
    return evaluation, folder


def _task(request: Request, options: Options) -> Task:
    if len(request.task) != 1:
        raise InputError("Give one --task: a built-in one (see list), a task file, or a data file with labels.")
    if options.words and request.attribute:
        raise InputError("--words and --attribute both say what the groups are. Give one of them.")
    task = load_task(request.task[0], request.columns, request.also_test)
    request.check_first(task)
    Recipe(**request.recipe)  # checks the range of --max-length
    return task.with_attribute(tuple(listed([options.words])))


def _open(given: Any, task: Task, request: Request, machine: Machine, options: Options, *, shared: bool) -> _Opened:
    """Check all that can be checked without its weights."""
    if callable(given):
        is_pipeline = type(given).__module__.startswith("transformers.pipelines")
        if is_pipeline and not task.single_text:  # it would read a pair as two texts, and drop one
            raise InputError("A pipeline takes no (claim, evidence) pairs. Give its model's name or folder instead.")
        if type(given).__module__.startswith("transformers.models"):  # it takes tokens, not texts
            raise InputError("Give the model's name, or a folder that its save_pretrained and its tokeniser's wrote.")
        known = known_labels(task, request.labels)
        columns = list(read_order(request.labels, list(known.values()), "--labels")) or task.labels
        name = getattr(given, "__name__", type(given).__name__)
        first: str = "text" if task.single_text else request.first or "claim"
        return _Opened(Function(given, name, first, known, columns, request.batch_size or _BATCH), known)
    model: FinishedClassifier | Export
    checkpoint = find_checkpoint(str(given))
    if (Path(checkpoint.location) / CARD_FILE).is_file():
        card = read_card(folder := Path(checkpoint.location))
        if card.single_text != task.single_text:
            raise InputError(f"One of {checkpoint.name} and {task.name} has single texts, and the other has pairs.")
        code_files = [Path(file).expanduser() if file else None for file in (options.method_file, options.bias_file)]
        model = Export(folder, checkpoint.name, card.labels, card.first, code_files)
    else:
        labels, first = classifier_labels(checkpoint), first_text(checkpoint, task, request.first)
        model = FinishedClassifier(checkpoint, checkpoint.name, labels, first, request.max_length, machine.precision)
    found = match_labels(model.name, model.labels, task, request.labels, shared=shared)
    pairs = list(zip(model.labels, found, strict=True))
    renamed = [f"{own} counts as {ours or 'wrong'}" for own, ours in pairs if name_key(own) != name_key(ours or "")]
    matched = {name_key(own): ours for own, ours in pairs if ours}
    notes = [f"Of its labels, {', '.join(renamed)}."] if renamed else []
    if not checkpoint.from_folder:  # the Hub may have a newer one
        notes.append(f"This is its revision {checkpoint.revision:.8}, as in the Hugging Face cache.")
    return _Opened(model, matched, notes)


def _named_apart(opened: Sequence[_Opened]) -> list[_Opened]:
    """Number the models that share a name, as two folders called `final` do."""
    names = [own.model.name for own in opened]
    if any(isinstance(own.model, Function) and own.model.terms and names.count(own.model.name) > 1 for own in opened):
        raise InputError("A function with a revision is stored under its __name__, so each needs its own.")
    return [
        own._replace(model=replace(own.model, name=f"{name} ({number})")) if names.count(name) > 1 else own
        for number, (own, name) in enumerate(zip(opened, names, strict=True), 1)
    ]


def _evaluated(opened: _Opened, data: TaskData, names: Sequence[str], store: StageStore) -> Evaluated:
    (model, matched, about), task = opened, data.task
    read = list(dict.fromkeys(data.subsets[name].parent if name in data.subsets else name for name in names))
    swapped_on = task.in_distribution if task.in_distribution in read else read[0]
    positions, swapped = with_other_evidence(data.tests[swapped_on])  # single texts give none
    scored = _scored(Scoring(model, store), [data.tests[name] for name in read] + ([swapped] if positions else []))
    answers, swap = dict(zip(read, scored, strict=False)), None
    sets = {name: tested_on(name, data, answers, matched) for name in names}
    if positions:
        after, _ = answers_on(swapped, scored[-1], matched, task)
        swap = Swap.of(tested_on(swapped_on, data, answers, matched), positions, after, task.supports)
    notes = [*about] if task.single_text else [f"It reads the {model.first} first.", *about]
    if cut := [f"{own.cut:,} of {name}" for name, own in answers.items() if own.cut]:
        notes.append(f"Rows that were too long for it, and were cut: {', '.join(cut)}.")
    return Evaluated(model.name, sets, sets.get(task.in_distribution or ""), swap, notes)


def _scored(stage: Scoring, splits: Sequence[Split]) -> list[Answers]:
    """Run the stage, and show the time left."""
    rows, name = sum(len(split.rows) for split in stage.pending(splits)), str(stage).rpartition("/")[2][:30]
    pause = 0.2 if sys.stderr.isatty() else _LOGGED_SECONDS
    with tqdm(total=rows, desc=name, unit="row", disable=not rows, mininterval=pause, smoothing=0) as bar:
        return stage.run(splits, bar.update)
