"""Ways to fine-tune on the same batches. Each starts from nothing, and calls `tick` after every step."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

import torch
from torch import Tensor

from bench.models.batches import lay_out
from bench.models.tokens import TokenCache, Tokens
from bench.planning.stages import Experiment
from bench.training.fast.encoder import Packing
from bench.training.fast.path import FastPath
from bench.training.path import PlainPath
from methods import TrainingSet
from methods.registry import find_method
from tasks.rows import shuffled

Tick = Callable[[], None]
Contender = Callable[[Sequence[int], Tick], None]
"""Called with the lengths of its passes. Each pass trains on that many batches, from the first."""
_SEED = 1


@contextmanager
def _as_torch_starts() -> Iterator[None]:
    """A peer gets the attention back end that we turn off, and may not leave TF32 on, as the compiled Trainer would."""
    backends: Any = torch.backends
    matmul, cudnn = backends.cuda.matmul, backends.cuda.cudnn_sdp_enabled()
    precisions = backends.fp32_precision, matmul.fp32_precision
    backends.cuda.enable_cudnn_sdp(True)
    try:
        yield
    finally:
        matmul.allow_tf32 = False  # transformers uses the new switch, and accelerate this old one, which outranks it
        backends.fp32_precision, matmul.fp32_precision = precisions
        backends.cuda.enable_cudnn_sdp(cudnn)


@dataclass(frozen=True)
class Contenders:
    experiment: Experiment
    packing: Packing | None
    device: torch.device
    bf16: bool
    tokens: TokenCache  # shared, so that tokenising counts for nobody

    def by_name(self, *, compiled_peer: bool) -> dict[str, Contender]:
        ours = {f"ours, {name}": partial(self._ours, name) for name in ("bert", "poe", "cicr-sum")}
        peers = {"Trainer": partial(self._trainer, compiled=False)}
        if compiled_peer:
            peers["Trainer, compiled"] = partial(self._trainer, compiled=True)
        return {**ours, **peers, "papers' recipe": self._paper}

    @cached_property
    def examples(self) -> list[tuple[Tokens, int]]:
        """Tokens and label, in the order of our first epoch."""
        rows = self.experiment.data.train.rows
        pairs = self.tokens.of(rows, "pair")
        return [(pairs[index], rows[index].label) for index in shuffled(len(rows), _SEED, 0)]

    def fast_path(self) -> FastPath:
        data, recipe = self.experiment.data, self.experiment.recipe
        whole_run = recipe.epochs * math.ceil(len(data.train.rows) / recipe.batch_size)
        plain = PlainPath(self.experiment.encoder, recipe, len(data.task.labels), self.tokens, self.device)
        return FastPath(plain, self.packing, whole_run, bf16=self.bf16)

    def _ours(self, name: str, passes: Sequence[int], tick: Tick) -> None:
        path, recipe, data = self.fast_path(), self.experiment.recipe, TrainingSet(self.experiment.data.train.rows)
        with path.started(find_method(name), _SEED, data) as (loop, batcher):
            batches = [islice(batcher.training(data, recipe.batch_size, 1, _SEED), steps) for steps in passes]
            loop.fit(chain(*batches), sum(passes), lambda share: tick())
        for note in path.record(loop)["notes"]:
            print(f"Note: {note}")

    @_as_torch_starts()
    def _trainer(self, passes: Sequence[int], tick: Tick, *, compiled: bool) -> None:
        from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

        class Clock(TrainerCallback):
            def on_step_end(self, *arguments: Any, **more: Any) -> None:
                tick()

        recipe, on_gpu = self.experiment.recipe, self.device.type == "cuda"
        graphs = compiled and on_gpu  # they need one shape
        with tempfile.TemporaryDirectory() as folder:
            arguments = TrainingArguments(
                folder,
                per_device_train_batch_size=recipe.batch_size,
                max_steps=sum(passes),
                learning_rate=recipe.lr,
                train_sampling_strategy="sequential",
                use_cpu=not on_gpu,
                bf16=self.bf16,
                torch_compile=compiled,
                torch_compile_mode="reduce-overhead" if graphs else None,
                dataloader_pin_memory=on_gpu,
                remove_unused_columns=False,
                save_strategy="no",
                logging_strategy="no",
                logging_nan_inf_filter=False,  # it would make the CPU wait for every step's loss
                report_to=[],
                disable_tqdm=True,
            )
            examples: Any = self._examples_of(passes)
            collate = partial(self._padded, width=recipe.max_length if graphs else None)
            trainer = Trainer(self._classifier(), arguments, collate, examples, callbacks=[Clock()])
            trainer.remove_callback(PrinterCallback)
            trainer.train()

    @_as_torch_starts()
    def _paper(self, passes: Sequence[int], tick: Tick) -> None:
        recipe, examples = self.experiment.recipe, self._examples_of(passes)
        model = self._classifier().to(self.device).train()
        model.set_attn_implementation("eager")
        optimiser = torch.optim.AdamW(model.parameters(), recipe.lr, weight_decay=0)
        for start in range(0, len(examples), recipe.batch_size):
            batch = self._padded(examples[start : start + recipe.batch_size], recipe.max_length)
            model(**{name: tensor.to(self.device) for name, tensor in batch.items()}).loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
            tick()

    def _classifier(self) -> Any:
        from transformers import AutoModelForSequenceClassification

        options = {"num_labels": len(self.experiment.data.task.labels), "problem_type": None}
        return self.experiment.encoder.model(
            AutoModelForSequenceClassification, ignore_mismatched_sizes=True, **options
        )

    def _examples_of(self, passes: Sequence[int]) -> list[tuple[Tokens, int]]:
        return [example for steps in passes for example in self.examples[: steps * self.experiment.recipe.batch_size]]

    def _padded(self, examples: Sequence[tuple[Tokens, int]], width: int | None) -> dict[str, Tensor]:
        tokens, labels = zip(*examples, strict=True)
        ids, types, _, owners = torch.from_numpy(
            lay_out(tokens, packed=False, pad_id=self.tokens.pad_id, width=width).grid
        )
        batch = {"input_ids": ids, "attention_mask": (owners > 0).long(), "labels": torch.tensor(labels)}
        return batch | ({"token_type_ids": types} if types.any() else {})
