"""Before anything trains: refuse a recipe that the encoder cannot follow, and say what may surprise the user."""

from collections.abc import Callable

from bench.models.architectures import ARCHITECTURES
from bench.models.lora import require_peft
from bench.models.tokens import TokenCache
from bench.planning.stages import Experiment
from bench.training.fast.encoder import Inspection, inspect_encoder
from tasks import InputError
from tasks.rows import sample

_SAMPLED_ROWS = 1000  # of each set; the report's data table counts them all
_NOTABLE_SHARE = 0.01
_LOWEST_LORA_RATE = 1e-4


def inspect_experiment(experiment: Experiment, note: Callable[[str], None]) -> Inspection:
    recipe, name = experiment.recipe, experiment.encoder.name
    architecture = ARCHITECTURES[recipe.architecture]
    if recipe.lora:
        require_peft()
    inspection = inspect_encoder(experiment.encoder, recipe.max_length)
    if inspection.is_decoder and not architecture.takes_decoders:
        raise InputError(f"{architecture.title} needs an encoder, and {name} is a decoder. Use --architecture cls.")
    if inspection.is_decoder:
        note(f"{name} is a decoder. Its last token stands for a row, and its batches are padded.")
    elif inspection.packing is None:
        note(f"{name} reads packed rows differently from padded ones, so its batches are padded, which is slower.")
    if recipe.lora and recipe.lr < _LOWEST_LORA_RATE:
        note(f"LoRA needs about ten times the rate of full fine-tuning, and this is {recipe.lr:g}. Try --lr 2e-4.")
    if cut := _cut_shares(experiment, architecture.text):
        shares = ", ".join(f"{share:.0%} of {split}" for split, share in cut.items())
        note(f"Rows are cut to fit {recipe.max_length} tokens: about {shares}. --max-length sets that limit.")
    return inspection


def _cut_shares(experiment: Experiment, text: str) -> dict[str, float]:
    data = experiment.data
    tokens = TokenCache(experiment.encoder.tokenizer(), experiment.recipe.max_length, data.task.first)
    splits = {"train": data.train, **data.tests}
    shares = {name: tokens.truncated_share(sample(split.rows, _SAMPLED_ROWS), text) for name, split in splits.items()}
    return {name: share for name, share in shares.items() if share >= _NOTABLE_SHARE}
