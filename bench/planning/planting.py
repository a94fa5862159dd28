"""From --plant and --plant-in to an experiment for each strength."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from bench.names import BASELINE
from bench.planning.entries import Entry
from bench.planning.stages import Experiment
from methods.clean import Clean
from tasks import InputError, Row, Task
from tasks.planted import TEST_SETS, Planted, in_distribution_set, plant
from tasks.rows import shuffled
from tasks.spec import SINGLE_TEXT_BIAS, Place

# Tried first, since a word drawn from the whole vocabulary may be offensive, or mean something for a label.
_PLAIN_WORDS = (
    "walnut kettle saddle pillow lantern ribbon curtain bucket drawer napkin ladder blanket "
    "mattress teapot spoon shelf sleeve gravel porch vase stool towel crate hinge"
)
_SHORTEST_CUE = 2  # a bag of words ignores single letters


def parse_strengths(typed: Sequence[str]) -> list[float]:
    """From 0.9, 90% or a list of them. The weakest comes first, so that the strongest's table is written last."""
    strengths = set()
    for text in typed:
        try:
            share = round(float(text[:-1]) / 100, 12) if text.endswith("%") else float(text)
        except ValueError:
            share = math.nan
        if not 0 < share <= 1:
            raise InputError(f"--plant takes shares above 0 and up to 1, such as 0.9 or 0.7,0.8,0.9, not {text!r}.")
        strengths.add(share)
    return sorted(strengths)


def with_cue_bias(task: Task, place: Place) -> Task:
    """The task, with a default bias model that sees the cue."""
    if task.single_text and place == "evidence":
        raise InputError(f"{task.name} has single texts and no evidence. Leave out --plant-in.")
    return replace(task, bias=SINGLE_TEXT_BIAS if task.single_text else place)


def planted_experiments(
    experiment: Experiment, entries: Sequence[Entry], strengths: Sequence[float], place: Place
) -> list[tuple[Experiment, list[Entry]]]:
    """They share their cue words, their test sets and the trainings of the entry `clean`."""
    data, labels = experiment.data, len(experiment.data.task.labels)
    if min(strengths) < 1 / labels:
        raise InputError(
            f"--plant {min(strengths):g} is below chance. With {labels} labels, "
            f"a cue that says nothing agrees with the label in 1/{labels} of the rows."
        )
    if any(entry.method.name == Clean.name for entry in entries):
        raise InputError(f"--plant adds a method called {Clean.name}, which is your method's name too. Rename yours.")
    tested_on, split = in_distribution_set(data)
    cues = tuple(islice(unused_words(experiment.encoder.tokenizer(), [*data.train.rows, *split.rows]), labels))
    if len(cues) < labels:
        raise InputError(
            f"--plant needs a word for each of the {labels} labels that {experiment.encoder.name} knows and the data "
            f"lacks, and finds {len(cues)}. Lower --max-train, or give a --model with a larger vocabulary."
        )
    compared = [replace(entry, contaminated=TEST_SETS if tested_on in entry.contaminated else ()) for entry in entries]
    baseline = next(entry for entry in compared if entry.method.name == BASELINE)
    compared.append(Entry(Clean(), required=True, contaminated=baseline.contaminated, recipe=baseline.recipe))
    plantings = (Planted(strength, place, cues, data.train) for strength in strengths)
    return [(replace(experiment, data=plant(data, planted), planted=planted), compared) for planted in plantings]


def unused_words(tokenizer: Any, rows: Sequence[Row]) -> Iterator[str]:
    """Yield words of one token, which the rows hold neither as a word nor as a piece of one."""
    pieces = sorted({piece for row in rows for text in (row.claim, *row.evidence) for piece in text.split()})
    taken = {word for piece in pieces for word in re.findall(r"\w+", piece.casefold())}
    spellings = [*pieces, *(f" {piece}" for piece in pieces)]  # to some tokenisers, a space is part of the word
    used = {*tokenizer.all_special_ids, *chain(*tokenizer(spellings, add_special_tokens=False)["input_ids"])}
    vocabulary = (tokenizer.decode([token]).strip() for token in shuffled(len(tokenizer), 0).tolist())
    for word in chain(_PLAIN_WORDS.split(), vocabulary):
        if word.isalpha() and len(word) >= _SHORTEST_CUE and word.casefold() not in taken:
            tokens = tokenizer(word, add_special_tokens=False)["input_ids"]
            if len(tokens) == 1 and tokens[0] not in used:
                taken.add(word.casefold())
                used.add(tokens[0])
                yield word
