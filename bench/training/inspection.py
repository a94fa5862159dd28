"""Before anything trains: refuse a recipe that the encoder cannot follow, and say what may surprise the user."""

from collections.abc import Callable, Sequence

from bench.models.architectures import ARCHITECTURES
from bench.models.lora import require_peft
from bench.models.tokens import TokenCache, mostly_unknown
from bench.planning.stages import Experiment
from bench.training.fast.encoder import Inspection, inspect_encoder
from methods.pretrained.checkpoints import Checkpoint
from tasks import InputError, Row
from tasks.rows import sample

_SAMPLED_ROWS = 1000  # of each set; the report's data table counts them all
_NOTABLE_SHARE = 0.01
_MOST_UNKNOWN = 0.1  # of a set's rows
_LOWEST_LORA_RATE = 1e-4
_MULTILINGUAL = "FacebookAI/xlm-roberta-base"


def inspect_experiment(experiment: Experiment, note: Callable[[str], None]) -> Inspection:
    recipe, name = experiment.recipe, experiment.encoder.name
    architecture = ARCHITECTURES[recipe.architecture]
    if recipe.lora:
        require_peft()
    inspection = inspect_on_rows(experiment.encoder, experiment, "--model ")
    if (inspection.is_decoder or experiment.encoder.class_token_is_last) and not architecture.takes_last_token:
        kind = "is a decoder" if inspection.is_decoder else "has it last"
        raise InputError(
            f"{architecture.title} needs an encoder whose classification token is first, and {name} {kind}. "
            "Use --architecture cls."
        )
    if inspection.is_decoder:
        note(f"{name} is a decoder. Its last token stands for a row, and its batches are padded.")
    elif inspection.packing is None and not experiment.encoder.kept_outputs:
        note(f"{name} reads packed rows differently from padded ones, so its batches are padded, which is slower.")
    if recipe.lora and recipe.lr < _LOWEST_LORA_RATE:
        note(f"LoRA needs about ten times the rate of full fine-tuning, and this is {recipe.lr:g}. Try --lr 2e-4.")
    _note_cut_rows(experiment, architecture.text, note)
    return inspection


def inspect_on_rows(encoder: Checkpoint, experiment: Experiment, flag: str) -> Inspection:
    """Try the encoder, and refuse it if it cannot read the rows. `flag` is what names another."""
    rows = (row for split in (experiment.data.train, *experiment.scored_sets) for row in split.rows)
    inspection, tokenizer = inspect_encoder(encoder, experiment.recipe.max_length, rows), encoder.tokenizer()
    for name, sampled in _samples(experiment).items():
        if (share := sum(mostly_unknown(tokenizer, sampled)) / len(sampled)) > _MOST_UNKNOWN:
            raise InputError(
                f"{encoder.name} reads about {share:.0%} of the {name} rows as mostly [UNK]: its vocabulary lacks "
                f"their letters. Choose a model that knows their language, such as {flag}{_MULTILINGUAL}"
            )
    return inspection


def _note_cut_rows(experiment: Experiment, text: str, note: Callable[[str], None]) -> None:
    recipe, samples = experiment.recipe, _samples(experiment)
    tokens = TokenCache(
        experiment.encoder.tokenizer(), recipe.max_length, experiment.data.task.first, recipe.claim_length
    )
    limits = {text: ("Rows", "--max-length")}
    if tokens.limit("claim") < recipe.max_length:
        limits["claim"] = "Claims that are read alone", "A task file's recipe.claim_length"
    for read, (subject, setting) in limits.items():
        shares = {name: tokens.truncated_share(rows, read) for name, rows in samples.items()}
        if cut := ", ".join(f"{share:.0%} of {name}" for name, share in shares.items() if share >= _NOTABLE_SHARE):
            note(f"{subject} are cut to fit {tokens.limit(read)} tokens: about {cut}. {setting} sets that limit.")


def _samples(experiment: Experiment) -> dict[str, Sequence[Row]]:
    splits = {"train": experiment.data.train, **experiment.data.tests}
    return {name: sample(split.rows, _SAMPLED_ROWS) for name, split in splits.items()}
