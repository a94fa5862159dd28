"""Predict with an exported folder."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError

from bench.export.card import METHOD_FILE, read_card
from bench.export.classifier import classifier_logits
from bench.models.devices import best_device
from bench.models.model import Model, build_model
from bench.models.tokens import TokenCache
from bench.names import OWN
from bench.planning.choices import named_method
from bench.training.fast.encoder import PackedEncoder, proof_examples, prove_packing
from methods import Method, Needed, Outputs, hooks, plugins
from methods.base import Array
from methods.pretrained.checkpoints import Checkpoint
from methods.registry import registered
from tasks import InputError, Row
from tasks.errors import first_line


class Prediction(NamedTuple):
    label: str
    scores: dict[str, float]  # by label; the largest wins, and they need not be probabilities


class Predictor:
    def __init__(self, folder: Path, method_file: Path | None = None) -> None:
        from transformers import AutoModelForSequenceClassification

        self.folder, self.card = folder, read_card(folder)
        self.labels = self.card.labels
        checkpoint = Checkpoint(folder.name, str(folder), "main", {})
        try:
            self._tokenizer = checkpoint.tokenizer()
            if self.card.trainings:
                self._method = self._find_method(method_file)
                self._models = {role: self._load(role) for role in self.card.trainings}
            else:
                self._classifier = checkpoint.model(AutoModelForSequenceClassification).to(best_device()).eval()
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise InputError(
                f"{folder} is damaged or incomplete ({first_line(error)}). Export it again, to a new folder."
            ) from None

    def __call__(self, pairs: Iterable[tuple[str, str | Sequence[str]]]) -> list[Prediction]:
        """One prediction for each (claim, evidence), where the evidence is a text or a list of sentences."""
        rows = list(map(_row, pairs))
        return [
            Prediction(self.labels[int(scores.argmax())], dict(zip(self.labels, scores.tolist(), strict=True)))
            for scores in (self.scores(rows) if rows else [])
        ]

    def scores(self, rows: Sequence[Row]) -> Array:
        tokens = self._tokens()
        if not self.card.trainings:
            return classifier_logits(self._classifier, tokens, rows)
        outputs = {
            role: Outputs(
                {head: values.astype(float) for head, values in model.predict(rows, tokens).items()},
                {name: np.array(values) for name, values in self.card.trainings[role]["arrays"].items()},
            )
            for role, model in self._models.items()
        }
        own, shape = outputs.pop(OWN, Outputs()), (len(rows), len(self.labels))
        try:
            return hooks.decide(self._method, own, Needed(outputs), shape)
        except Exception as error:
            raise InputError(f"{self.card.method} failed in decide(). {plugins.explain(error)}.") from error

    def _tokens(self) -> TokenCache:
        """A new one for each call, or a server's memory would grow with every text."""
        return TokenCache(self._tokenizer, self.card.max_length, self.card.first)

    def _find_method(self, method_file: Path | None) -> Method:
        card = self.card
        loaded = card.method in registered() and plugins.source_digests(named_method(card.method)) == card.sources
        if method_file and not loaded:
            plugins.load_file(method_file)
        # The folder's own copy is never run unasked: opening a model must not run code.
        hint = f"Read {self.folder / METHOD_FILE}, and name it with --method-file (in Python, method_file=)."
        if card.sources and card.method not in (*registered(), *plugins.installed()):
            raise InputError(f"{card.method} is a plug-in with its own decision rule. {hint}")
        method = named_method(card.method)
        if plugins.source_digests(method) != card.sources:
            raise InputError(f"The code of {card.method} has changed since the export. {hint}")
        return method.with_stored(card.settings)

    def _load(self, role: str) -> Model:
        from transformers import AutoConfig, AutoModel

        trained = self._method if role == OWN else self._method.needs()[role]
        assert isinstance(trained, Method)
        encoder, tokens = AutoModel.from_config(AutoConfig.from_pretrained(self.folder)).float().eval(), self._tokens()
        model = build_model(encoder, trained, len(self.labels), self.card.architecture)
        model.load_weights((self.folder / self.card.trainings[role]["file"]).read_bytes())
        # Proven on the trained weights: on random ones, a wrong layout may not show.
        if packing := prove_packing(encoder.cpu(), proof_examples(tokens), tokens.pad_id):
            model.encoder = PackedEncoder(encoder, packing)
        return model.to(model.device)


def _row(pair: tuple[str, str | Sequence[str]]) -> Row:
    match pair:
        case [str(claim), str(evidence)]:
            return _row((claim, [evidence]))
        case [str(claim), [*sentences]] if all(isinstance(sentence, str) for sentence in sentences):
            return Row("", claim.strip(), tuple(filter(None, map(str.strip, sentences))), -1)
    raise TypeError(f"Expected a list of (claim, evidence) pairs of texts, and found {pair!r:.60} in it.")
