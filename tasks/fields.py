"""Take the claim, the evidence and the label out of a record."""

import ast
import json
import math
import re
import warnings

from tasks.errors import InputError
from tasks.records import LONGEST_ROW, Record, name_key, too_long
from tasks.spec import Columns, SplitSpec

USUAL_FIELDS = {
    "claim": ("claim", "hypothesis", "sentence2", "statement", "claim_text", "claim text"),
    "evidence": (
        *("evidence", "evidence_sentence", "premise", "sentence1"),
        *("evidence_text", "evidence text", "context", "passage"),
    ),
    "label": ("gold_label", "label", "gold label", "verdict"),
    "group": (),
}
_WHOLE_NUMBER = re.compile(r"-?\d+(?=[.,]0{1,2}$)")
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(\s+(?=['"]))?""")
_LIST = re.compile(r"""\[\s*(?:['"\[{].*)?\]""", re.DOTALL)


def field_names(chosen: SplitSpec | Columns, role: str) -> tuple[str, ...]:
    return (name_key(name),) if (name := getattr(chosen, role)) else USUAL_FIELDS[role]


def expected_names(chosen: SplitSpec | Columns) -> set[str]:
    return {"id", *(name for role in USUAL_FIELDS for name in field_names(chosen, role))}


def field_name(record: Record, chosen: SplitSpec | Columns, role: str) -> str:
    names = field_names(chosen, role)
    for name in names:
        if name in record.fields:
            return name
    raise InputError(
        f"{record.where}: no {role} field ({' or '.join(names[:4])}) among {str(list(record.fields))[:300]}. "
        f'If it has another name, give it with --{role} NAME, or in a task file as {role} = "NAME".'
    )


def text_of(record: Record, chosen: SplitSpec | Columns, role: str) -> str:
    return text(record.fields[field_name(record, chosen, role)], record, role)


def texts_of(record: Record, chosen: SplitSpec | Columns) -> tuple[str, tuple[str, ...]]:
    """The claim, and the sentences of the evidence."""
    claim = text_of(record, chosen, "claim")
    evidence = _sentences(record.fields[field_name(record, chosen, "evidence")], record)
    if len(claim) + sum(map(len, evidence)) > LONGEST_ROW:
        raise too_long(record.where)
    return claim, evidence


def text(value: object, record: Record, role: str) -> str:
    if isinstance(value, str):
        value = _checked(value, record, role)
        names_something = record.from_cells and role not in ("claim", "evidence")  # so 7.0 is the id or label 7
        return number[0] if names_something and (number := _WHOLE_NUMBER.match(value)) else value
    if isinstance(value, list | dict | bytes):
        raise InputError(f"{record.where}: the {role} must be a text, not {_shown(value)}.")
    if isinstance(value, float):  # a data frame saves a column of whole numbers with gaps as 1.0 and NaN
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value).strip()


def _checked(value: str, record: Record, role: str) -> str:
    try:
        if not value.isascii():
            value.encode()
    except UnicodeError:  # JSON can spell half of an emoji, which no tokeniser accepts
        raise InputError(f"{record.where}: the {role} holds half of a character (a lone surrogate).") from None
    return value.strip()


def _sentences(value: object, record: Record) -> tuple[str, ...]:
    if record.from_cells and isinstance(value, str) and _LIST.fullmatch(value.strip()):
        value = _written_list(value.strip())
    items = value if isinstance(value, list) else [text(value, record, "evidence")]
    return tuple(sentence for item in items if (sentence := _checked(_sentence(item, record), record, "evidence")))


def _written_list(cell: str) -> object:
    """A list as JSON, Python or NumPy (without commas) writes it. Anything else stays a text."""
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        with_commas = _QUOTED.sub(lambda found: found[1] + "," * bool(found[2]), cell)
    try:
        with warnings.catch_warnings(action="ignore"):  # about backslashes that escape nothing
            value = ast.literal_eval(with_commas)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return cell
    return value if isinstance(value, list) else cell


def _sentence(item: object, record: Record) -> str:
    match item:
        case str(sentence) | {"text": str(sentence)} | [_, _, str(sentence)]:
            return sentence
    raise InputError(
        f"{record.where}: an evidence sentence must be a text, an object with a text field "
        f"or [page, line, sentence], not {_shown(item)}."
    )


def _shown(value: object) -> str:
    return repr(value)[:40]
