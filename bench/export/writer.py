"""Write one seed of one method as a folder, from its stored weights."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench.export.card import BIAS_FILE, CARD_FILE, METHOD_FILE, Card
from bench.export.classifier import is_plain, stock_classifier
from bench.export.readme import README_FILE, render_readme
from bench.export.replacing import replace_export
from bench.models.encoder import load_model
from bench.models.model import build_model
from bench.models.tokens import TokenCache
from bench.planning.stages import Experiment, Trial
from bench.store.formats import naming_damage, read_arrays, slug
from bench.store.stages import StageStore
from methods import MethodWithBias
from methods.plugins import source_digests, source_of
from methods.plugins.sources import PluginCode
from tasks import InputError
from tasks.files import aside, write_text, written_whole

_PROOF_ROWS = 16


def require_replaceable(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and ((folder / CARD_FILE).is_file() or not any(folder.iterdir()))):
        raise InputError(f"{folder} exists and is not an exported model. Give another --to.")


def write_export(experiment: Experiment, trial: Trial, store: StageStore, folder: Path) -> Card:
    """Written aside first, so that a failure leaves an earlier export as it was."""
    fresh = aside(folder.absolute())
    try:
        with _naming_write_errors(folder):
            fresh.mkdir()
            card = _write(experiment, trial, store, fresh)
            if not (fresh / README_FILE).exists():  # a plug-in's data file
                write_text(fresh / README_FILE, render_readme(card))
            return replace_export(card, fresh, folder)
    finally:
        shutil.rmtree(fresh, ignore_errors=True)


@contextmanager
def _naming_write_errors(folder: Path) -> Iterator[None]:
    """safetensors and tokenizers are written in Rust, and give the system's error only as text."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            error.filename = folder  # a failed write names no file, or a temporary one
        raise
    except Exception as error:
        if not (found := re.search(r"\(os error (\d+)\)", str(error))):
            raise
        raise OSError(int(found[1]), os.strerror(int(found[1])), str(folder)) from None


def _write(experiment: Experiment, trial: Trial, store: StageStore, folder: Path) -> Card:
    method, task, recipe = trial.method, experiment.data.task, experiment.recipe
    encoder, tokenizer = load_model(experiment.encoder), experiment.encoder.tokenizer()
    tokenizer.model_max_length = recipe.max_length  # so that truncation=True cuts as training did
    tokenizer.save_pretrained(folder)
    classifier = None
    trainings: dict[str, dict[str, Any]] = {}
    bias = method.bias_model if isinstance(method, MethodWithBias) else None
    if trial.own and is_plain(method, recipe.architecture):
        model = build_model(encoder, method, len(task.labels), recipe.architecture, recipe.bias_head)
        with naming_damage(weights := store.weights_file(trial.own)):
            model.load_weights(weights.read_bytes())
        tokens = TokenCache(tokenizer, recipe.max_length, task.first)
        classifier = stock_classifier(model, task.labels, tokens, experiment.data.train.rows[:_PROOF_ROWS])
    if classifier is not None:
        classifier.save_pretrained(folder)
    else:
        encoder.config.save_pretrained(folder)
        for number, (role, stage) in enumerate(trial.roles.items(), 1):
            if stage in trial.deciding_trainings:
                file = f"training-{number}-{slug(role)}.safetensors"
                shutil.copyfile(store.weights_file(stage), folder / file)
                arrays = read_arrays(store.weights_file(stage).parent / "arrays.npz")
                trainings[role] = {"file": file, "arrays": {name: values.tolist() for name, values in arrays.items()}}
                if stage.encoder:
                    trainings[role]["encoder"] = own = f"encoder-{number}"
                    load_model(stage.encoder).config.save_pretrained(folder / own)
                    stage.encoder.tokenizer().save_pretrained(folder / own)
        for work, name in ((method, METHOD_FILE), (bias, BIAS_FILE)):
            if work and (source := source_of(work)):
                _write_code(source, folder / name)
    return Card(
        method=method.name,
        version=method.version,
        settings=method.settings(),
        sources=source_digests(method),
        labels=list(task.labels),
        columns=[task.train.text] if task.single_text else [task.train.claim, task.train.evidence],
        first=task.first,
        max_length=recipe.max_length,
        architecture=recipe.architecture,
        task=task.name,
        encoder=experiment.encoder.name,
        seed=trial.seed,
        trainings=trainings,
        bias_sources=source_digests(bias) if bias else [],
        bias_head=recipe.bias_head,
        claim_length=recipe.claim_length,
        own_class_token=True,
        kept_head=recipe.head == "kept",
    )


def _write_code(source: PluginCode, file: Path) -> None:
    if source.helpers.get(file.name, source.text) != source.text:
        raise InputError(f"An export keeps the plug-in as {file.name}, so its helper of that name must be renamed.")
    for name, text in {file.name: source.text, **source.helpers}.items():
        write_text(file.parent / name, text)
    for name, content in source.data.items():
        if name == CARD_FILE or (file.parent / name).exists():
            raise InputError(f"An export has its own {name}, so the plug-in's data file of that name must be renamed.")
        with written_whole(file.parent / name) as temporary:
            temporary.write_bytes(content)
