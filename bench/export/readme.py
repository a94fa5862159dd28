"""The model card: what a user of an exported folder must know to get its predictions."""

from bench.export.card import Card
from bench.report.formats.markdown import escape

README_FILE = "README.md"
_OTHER_NAMES = {"claim": "hypothesis", "evidence": "premise or context"}
_WITH_TRANSFORMERS = """
from transformers import AutoModelForSequenceClassification, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForSequenceClassification.from_pretrained(folder)
logits = model(**tokenizer({texts}, truncation=True, return_tensors="pt")).logits
"""


def describe_order(card: Card) -> str:
    if card.single_text:
        return "It reads single texts."
    columns = dict(zip(_OTHER_NAMES, card.columns, strict=True))
    first, second = (
        f"the {role} (the column {columns[role]})" if columns[role] else f"the {role} (or {_OTHER_NAMES[role]})"
        for role in _roles(card)
    )
    return f"It reads {first} first, then {second}."


def render_readme(card: Card) -> str:
    own_input = "text" if card.single_text else "(claim, evidence)"
    made = "adapted" if card.kept_head else "fine-tuned"
    parts = [
        f"# {escape(card.method)} on {escape(card.task)}",
        f"{escape(card.encoder)}, {made} by debias-bench with seed {card.seed}.",
        f"Its labels are, in order: {escape(', '.join(card.labels))}.",
        f"{escape(describe_order(card))} A row is cut to {card.max_length} tokens.",
        "With debias-bench, which puts a row's texts in that order itself:",
        f"```python\nfrom bench import load_predictor\n\npredictions = load_predictor(folder)([{own_input}])\n```",
    ]
    if card.trainings:
        parts.append("It is not a plain classifier, so transformers alone cannot give its predictions.")
    else:
        code = _WITH_TRANSFORMERS.format(texts=", ".join(_roles(card)))
        parts += ["With transformers alone:", f"```python{code}```"]
    return "\n\n".join(parts) + "\n"


def _roles(card: Card) -> list[str]:
    return {"text": ["text"], "claim": ["claim", "evidence"], "evidence": ["evidence", "claim"]}[card.first]
