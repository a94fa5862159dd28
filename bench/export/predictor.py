"""Predict with an exported folder."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError
from scipy.special import softmax

from bench.export.card import BIAS_FILE, METHOD_FILE, read_card
from bench.export.classifier import classifier_logits
from bench.judging.predictions import predicted_labels
from bench.models.kept_head import without_last_layer
from bench.models.model import build_model
from bench.models.tokens import TokenCache, mostly_unknown
from bench.names import OWN
from bench.planning.entries import named_method
from bench.training.fast.encoder import PackedEncoder, proof_examples, prove_packing
from methods import Method, Needed, Outputs, hooks, plugins
from methods.base import Array
from methods.bias.base import reference_name
from methods.bias.fitted import FittedBias
from methods.pretrained.checkpoints import Checkpoint
from methods.pretrained.devices import best_device
from methods.registry import registered
from tasks import InputError, Row
from tasks.errors import first_line

Input = str | tuple[str, str | Sequence[str]]
"""A single text, or a claim with its evidence, which is a text or a list of sentences."""


@dataclass(frozen=True)
class Prediction:
    label: str
    scores: dict[str, float]  # by label; the largest wins
    probabilities: dict[str, float] | None  # None if the method's scores give none
    cut: bool  # the row was too long, and the model did not see all of it
    unknown_words: bool  # the model read one of its texts as mostly [UNK]


class Predictor:
    def __init__(self, folder: Path, method_file: Path | None = None, bias_file: Path | None = None) -> None:
        from transformers import AutoModelForSequenceClassification

        self.folder, self.card = folder, read_card(folder)
        self.labels, self._method = self.card.labels, Method()
        self._readers: list[tuple[Any, list[str]]] = []  # each encoder's tokeniser, and the texts that it reads
        checkpoint = Checkpoint(folder.name, str(folder), "main", {})
        try:
            self._tokenizer = checkpoint.tokenizer()
            if self.card.trainings:
                self._method = self._find_method(method_file, bias_file)
                self._models = {role: self._load(role) for role in self.card.trainings}
            else:
                self._classifier = checkpoint.model(AutoModelForSequenceClassification).to(best_device()).eval()
                self._readers.append((self._tokenizer, ["pair"]))
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise InputError(
                f"{folder} is damaged or incomplete ({first_line(error)}). Export it again, to a new folder."
            ) from None

    def __call__(self, pairs: Iterable[Input]) -> list[Prediction]:
        """One prediction for each pair, or for each text if the model was trained on single texts."""
        if isinstance(pairs, str):
            raise TypeError("Expected a list, and found one text. Put it in a list.")
        rows = list(map(_single_row if self.card.single_text else _row, pairs))
        return list(map(self._prediction, self.scores(rows), self.cut(rows), self.unknown_words(rows))) if rows else []

    @property
    def has_probabilities(self) -> bool:
        """Not if the method's scores only rank the labels, as CLEVER's differences do."""
        return hooks.score_kind(self._method) != "other"

    def probabilities(self, scores: Array) -> Array | None:
        if hooks.score_kind(self._method) == "logits":
            return softmax(scores.astype(float), axis=-1)
        return scores if self.has_probabilities else None

    def scores(self, rows: Sequence[Row]) -> Array:
        if not self.card.trainings:
            return classifier_logits(self._classifier, self._tokens(self._tokenizer), rows)
        outputs = {
            role: Outputs(
                {head: values.astype(float) for head, values in predict(rows).items()},
                {name: np.array(values) for name, values in self.card.trainings[role]["arrays"].items()},
            )
            for role, predict in self._models.items()
        }
        own, shape = outputs.pop(OWN, Outputs()), (len(rows), len(self.labels))
        try:
            return hooks.decide(self._method, own, Needed(outputs), shape)
        except Exception as error:
            raise InputError(f"{self.card.method} failed in decide(). {plugins.explain(error)}.") from error

    def cut(self, rows: Sequence[Row]) -> list[bool]:
        found = (self._tokens(tokenizer).cut(rows, text) for tokenizer, texts in self._readers for text in texts)
        return list(map(any, zip([False] * len(rows), *found, strict=True)))

    def unknown_words(self, rows: Sequence[Row]) -> list[bool]:
        found = (mostly_unknown(tokenizer, rows) for tokenizer in {tokenizer for tokenizer, _ in self._readers})
        return list(map(any, zip([False] * len(rows), *found, strict=True)))

    def _prediction(self, scores: Array, cut: bool, unknown_words: bool) -> Prediction:
        def by_label(values: Array) -> dict[str, float]:
            return dict(zip(self.labels, values.tolist(), strict=True))

        label, probabilities = self.labels[int(predicted_labels(scores))], self.probabilities(scores)
        shares = None if probabilities is None else by_label(probabilities)
        return Prediction(label, by_label(scores), shares, cut, unknown_words)

    def _tokens(self, tokenizer: Any) -> TokenCache:
        """A new one for each call, or a server's memory would grow with every text."""
        return TokenCache(tokenizer, self.card.max_length, self.card.first, self.card.claim_length)

    def _find_method(self, method_file: Path | None, bias_file: Path | None) -> Method:
        card = self.card
        # The folder's own copy is never run unasked: opening a model must not run code.
        hint = f"Read {self.folder / METHOD_FILE}, and name it with --method-file (in Python, method_file=)."
        method = _with_code(card.method, card.sources, method_file, "a plug-in with its own decision rule", hint)
        if card.bias_sources:
            hint = f"Read {self.folder / BIAS_FILE}, and name it with --bias-file (in Python, bias_file=)."
            name = reference_name(card.settings["bias"].partition(":")[0])
            _with_code(name, card.bias_sources, bias_file, "a plug-in that this model needs as its bias model", hint)
        return method.with_stored(card.settings)

    def _load(self, role: str) -> Callable[[Sequence[Row]], dict[str, Array]]:
        """What gives that training's logits."""
        from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification

        trained, described = self._method if role == OWN else self._method.needs()[role], self.card.trainings[role]
        assert isinstance(trained, Method)
        weights = (self.folder / described["file"]).read_bytes()
        if isinstance(trained, FittedBias):
            return partial(_fitted_logits, trained, safetensors.numpy.load(weights))
        folder, tokenizer = self.folder / described.get("encoder", ""), self._tokenizer
        if "encoder" in described:
            tokenizer = Checkpoint(folder.name, str(folder), "main", {}).tokenizer()
        config, kept = AutoConfig.from_pretrained(folder), self.card.kept_head and "encoder" not in described
        encoder = (AutoModelForSequenceClassification if kept else AutoModel).from_config(config).float().eval()
        encoder = without_last_layer(encoder, range(len(self.labels))) if kept else encoder
        tokens = self._tokens(tokenizer)
        model = build_model(encoder, trained, len(self.labels), self.card.architecture, self.card.bias_head)
        model.load_weights(weights)
        if not self.card.own_class_token:
            model.encoder.pools_last = model.encoder.is_decoder
        self._readers.append((tokenizer, [view.text for view in model.views]))
        # Proven on the trained weights: on random ones, a wrong layout may not show.
        if packing := prove_packing(encoder.cpu(), proof_examples(tokens), tokens.pad_id):
            model.encoder = PackedEncoder(encoder, packing)
        model.to(model.device)
        return lambda rows: model.predict(rows, self._tokens(tokenizer))


def _with_code(name: str, sources: list[str], file: Path | None, kind: str, hint: str) -> Method:
    """The method or bias model of that name, if its code is the exported one."""
    if file and not (name in registered() and plugins.source_digests(named_method(name)) == sources):
        plugins.load_file(file, exported=True)
    if sources and name not in (*registered(), *plugins.installed()):
        raise InputError(f"{name} is {kind}. {hint}")
    if plugins.source_digests(method := named_method(name)) != sources:
        raise InputError(f"The code of {name} has changed since the export. {hint}")
    return method


def _fitted_logits(model: FittedBias, fitted: dict[str, Array], rows: Sequence[Row]) -> dict[str, Array]:
    try:
        return plugins.fresh(model).predict(fitted, rows)
    except Exception as error:
        raise InputError(f"The bias model {model.name} failed. {plugins.explain(error)}.") from error


def _single_row(text: Input) -> Row:
    if not isinstance(text, str):
        raise TypeError(f"Expected a list of single texts, as the model was trained on, and found {text!r:.60} in it.")
    return Row("", text.strip(), (), -1)


def _row(pair: Any) -> Row:
    match pair:
        case [str(claim), str(evidence)]:
            return _row((claim, [evidence]))
        case [str(claim), [*sentences]] if all(isinstance(sentence, str) for sentence in sentences):
            return Row("", claim.strip(), tuple(filter(None, map(str.strip, sentences))), -1)
    raise TypeError(f"Expected a list of (claim, evidence) pairs of texts, and found {pair!r:.60} in it.")
