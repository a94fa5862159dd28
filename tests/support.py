"""Made-up rows, tiny encoders and ways to run the command, shared by the tests."""

import csv
import json
import os
import string
import subprocess
import sys
from pathlib import Path

import pytest

from tasks import Row

ROOT = Path(__file__).parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"
needs_shared_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the real data sets are not in ../shared/data")

PEOPLE = ["Ada", "Bo", "Cy", "Di", "Ed", "Flo", "Gus"]
TOWNS = ["Avon", "Bray", "Cork", "Dent", "Eton"]
WORDS = [*PEOPLE, *TOWNS, "lives", "stays", "in", "only", "also", "not", "near", "the", "old", "river", "."]

TASK_FILE = """
title = "Towns"
labels = ["SUPPORTS", "REFUTES"]
supports = "SUPPORTS"
refutes = "REFUTES"
stand_ins = { crossaug = "crossaug-rules" }
thesaurus = { lives = ["stays"] }
recipe = { model = "MODEL", epochs = 1, lr = 1e-3, batch_size = 16, max_length = 32 }
train.sources = [{ files = ["train.jsonl"] }]
test.dev.sources = [{ files = ["dev.jsonl"] }]
test.hard.missed_by_probe = "dev"
"""


def town_records(count, start=0):
    """Pairs of varied length in which "only" mostly means REFUTES."""
    records = []
    for index in range(start, start + count):
        person, town, refuted = PEOPLE[index % 7], TOWNS[index % 5], index % 3 == 0
        cue = "only" if refuted != (index % 8 == 0) else "also"
        records.append(
            {
                "id": index,
                "claim": f"{person} {cue} lives in {town}",
                "evidence": f"{person} lives in {TOWNS[(index + refuted) % 5]}" + " near the old river" * (index % 4),
                "label": "REFUTES" if refuted else "SUPPORTS",
            }
        )
    return records


def town_rows(count):
    return [Row(str(r["id"]), r["claim"], (r["evidence"],), int(r["label"] == "REFUTES")) for r in town_records(count)]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write_task(folder, model):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "train.jsonl").write_text(json_lines(town_records(70)))
    (folder / "dev.jsonl").write_text(json_lines(town_records(40, start=100)))
    (folder / "towns.toml").write_text(TASK_FILE.replace("MODEL", str(model)))
    return folder / "towns.toml"


def save_encoder(folder, model_type="bert", *, spells=False, **config):
    """A randomly initialised encoder of the given family, with a tokeniser for WORDS. One that `spells` reads any."""
    import torch
    from transformers import AutoConfig, AutoModel, BertTokenizer

    tokens = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *(word.lower() for word in WORDS)]
    tokens += [start + letter for start in ("", "##") for letter in string.ascii_lowercase if spells]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    sizes |= {"vocab_size": len(tokens), "max_position_embeddings": 140, "pad_token_id": 1, "type_vocab_size": 2}
    torch.manual_seed(0)
    configuration = AutoConfig.for_model(model_type, **sizes | {"initializer_range": 0.2} | config)
    AutoModel.from_config(configuration).save_pretrained(folder)
    return folder


def save_classifier(folder, labels=("SUPPORTS", "REFUTES"), model_type="bert", **config):
    """A randomly initialised sequence classifier with those labels."""
    from transformers import AutoModelForSequenceClassification

    save_encoder(folder, model_type, id2label=dict(enumerate(labels)), **config)
    AutoModelForSequenceClassification.from_pretrained(folder).save_pretrained(folder)
    return folder


def with_defaults(arguments, **defaults):
    """The arguments, after each default flag that they do not give."""
    given = {str(argument).partition("=")[0] for argument in arguments}
    flags = {f"--{name.replace('_', '-')}": value for name, value in defaults.items()}
    return [*(part for flag, value in flags.items() if flag not in given for part in (flag, value)), *arguments]


def run_python(*arguments, cwd=ROOT, env=None, wrapper=()):
    return subprocess.run(
        [*wrapper, sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | (env or {}),
        capture_output=True,
        text=True,
        timeout=600,
    )


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def seeds_in_table(out):
    """Count the seeds of each method except prior-shift, which has the baseline's."""
    rows = read_csv(out / "towns/summary.csv")
    return {row["method"]: int(row["n_seeds"]) for row in rows if row["method"] != "prior-shift"}


def run_records(out):
    """Each stored training's record, by its folder's name."""
    return {path.parent.name: json.loads(path.read_text()) for path in sorted(out.glob("runs/stages/*/run.json"))}


def with_columns(row, columns, attribute=""):
    return row._replace(kept=tuple(columns.items()), attribute=attribute)
