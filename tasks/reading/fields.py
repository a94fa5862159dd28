"""Take the texts and the label out of a record."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from tasks.errors import InputError
from tasks.reading.paths import by_name, has, lookup, paths_in, steps, written_list
from tasks.reading.records import LONGEST_ROW, NO_VALUE, Record, too_long
from tasks.rows import Row
from tasks.spec import Columns, SplitSpec
from tasks.words import name_key

USUAL_FIELDS = {
    "claim": ("claim", "hypothesis", "sentence2", "statement", "claim_text", "claim text"),
    "evidence": (
        *("evidence", "evidence_sentence", "premise", "sentence1"),
        *("evidence_text", "evidence text", "context", "passage"),
    ),
    "label": ("gold_label", "label", "gold label", "verdict"),
    "group": (),
    "text": ("text", "sentence", "review", "comment_text", "comment", "tweet", "content", "document"),
}
_WHOLE_NUMBER = re.compile(r"-?\d+(?=[.,]0{1,2}$)")
_LINE_NUMBER = re.compile(r"(\w+_)?-?[0-9]+(\.0)?", re.ASCII)
_YEAR = re.compile(r"(1[0-9]|20)[0-9]{2}(\.0)?")
_NUMBERS = re.compile(r"""[-\d\s.,;:|()\[\]{}'"]*""")
_SENTENCE_KEYS = ("sentence", *USUAL_FIELDS["evidence"])
_LISTED_FIELDS = 40
_TEXT_ROLES = ("claim", "evidence", "text")


def text_roles(chosen: SplitSpec | Columns) -> tuple[str, ...]:
    """The first is the one that becomes `row.claim`."""
    return ("text",) if chosen.text else ("claim", "evidence")


def names_read(chosen: SplitSpec | Columns) -> list[str]:
    return [name for role in (*text_roles(chosen), "label", "group") for name in field_names(chosen, role)]


def field_names(chosen: SplitSpec | Columns, role: str) -> tuple[str, ...]:
    if name := getattr(chosen, role):
        return (name_key(name),)
    if role == "evidence" and chosen.claim and (parent := name_key(chosen.claim).rpartition(".")[0]):
        return (*USUAL_FIELDS[role], *(f"{parent}.{name}" for name in USUAL_FIELDS[role]))  # beside a nested claim
    return USUAL_FIELDS[role]


def expected_names(chosen: SplitSpec | Columns) -> set[str]:
    names = names_read(chosen)
    return {"id", *names, *(str(steps(name)[0]) for name in names)}


def field_name(record: Record, chosen: SplitSpec | Columns, role: str) -> str:
    names = field_names(chosen, role)
    for name in names:
        if has(record, name):
            return name
    single = ' For single texts, use --text NAME or text = "NAME".' if role in ("claim", "evidence") else ""
    raise InputError(
        f"{record.where}: no {role} field ({' or '.join(names[:4])}) among {listed_fields(record)}. "
        f'If it has another name, give it with --{role} NAME, or in a task file as {role} = "NAME".{single}'
    )


def listed_fields(record: Record) -> str:
    return str(list(islice(paths_in(record.fields), _LISTED_FIELDS)))[:1000]


def text_of(record: Record, chosen: SplitSpec | Columns, role: str) -> str:
    return text(lookup(record, field_name(record, chosen, role)), record, role)


def optional_text(record: Record, name: str, role: str) -> str:
    """The text of a field that the record may lack."""
    return text(lookup(record, name), record, role) if has(record, name) else ""


def texts_of(record: Record, chosen: SplitSpec | Columns, *, built_in: bool = False) -> tuple[str, tuple[str, ...]]:
    """The claim, and the sentences of the evidence. A single text is a claim with none.

    In a `built_in` set, every list that could be [page, line, sentence] is one.
    """
    claim = text_of(record, chosen, text_roles(chosen)[0])
    sentences = () if chosen.text else _sentences(record, field_name(record, chosen, "evidence"), built_in=built_in)
    evidence = tuple(filter(None, sentences))
    if len(claim) + sum(map(len, evidence)) > LONGEST_ROW:
        raise too_long(record.where)
    return claim, evidence


def require_words(rows: Sequence[Row], chosen: SplitSpec | Columns, where: str) -> None:
    """Refuse a column of texts that holds nothing but numbers. Years can be answers."""
    for role in text_roles(chosen):
        texts = (row.evidence_text if role == "evidence" else row.claim for row in rows)
        filled = (text for text in texts if text.casefold() not in NO_VALUE and not _YEAR.fullmatch(text))
        if (first := next(filled, None)) and _NUMBERS.fullmatch(first) and all(map(_NUMBERS.fullmatch, filled)):
            raise InputError(
                f"{where}: the {role} holds numbers and no text, such as {first[:40]!r}. If they point into another "
                f"file, put the texts in their place. Or name the column of texts with --{role}."
            )


def text(value: object, record: Record, role: str) -> str:
    if role in ("label", "prediction"):
        value = written_list(value, record)
    while isinstance(value, list) and value.count(next(iter(value), None)) == len(value):  # one item, or all agree
        value = next(iter(value), None)
    if isinstance(value, str):
        value = _checked(value, record, role)
        names_something = record.from_cells and role not in _TEXT_ROLES  # so 7.0 is the id or label 7
        return number[0] if names_something and (number := _WHOLE_NUMBER.match(value)) else value
    if isinstance(value, list | dict | bytes):
        raise InputError(
            f"{record.where}: the {role} must be one text, not {_shown(value)}. "
            "A path such as NAME[0] or NAME.KEY names a part of a field."
        )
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


def _sentences(record: Record, name: str, *, built_in: bool) -> Iterator[str]:
    """The texts in their order, however deep their lists are."""
    value = written_list(lookup(record, name), record)
    if not isinstance(value, list | dict):
        yield text(value, record, "evidence")
        return
    pending: list[Any] = [value]
    for _ in range(gathered := steps(name).count(None)):  # the lists that the path makes are no [page, line, sentence]
        pending = [inner for item in pending for inner in (item if isinstance(item, list) else [item])]
    pending = (value if isinstance(value, list) and not gathered else pending)[::-1]
    while pending:
        match item := pending.pop():
            case str(sentence) | {"text": str(sentence)}:
                yield _checked(sentence, record, "evidence")
            case int() | float() if gathered or not _is_line_number(item):
                yield text(item, record, "evidence")
            case [_, line, str(sentence)] if line is None or (built_in and _LINE_NUMBER.fullmatch(str(line).strip())):
                pending.append(sentence)
            case [page, line, str(sentence)] if _is_line_number(line):
                if " " in str(page).strip():
                    raise InputError(
                        f"{record.where}: the evidence {_shown(item)} may be [page, line, sentence] or three "
                        f"sentences. Give --evidence '{name}[][2]' for the sentence alone, or '{name}[][]' for all."
                    )
                pending.append(sentence)
            case [int() | None, int() | None, str() | None, int() | None]:
                raise InputError(
                    f"{record.where}: the evidence {_shown(item)} only points to a sentence. FEVER's official files "
                    "are like this, and hold no evidence text. --task fever without --data-dir fetches a copy with it."
                )
            case list() if not any(map(_is_line_number, item)):
                pending += item[::-1]
            case dict() if len(keys := by_name(item).keys() & {"text", *_SENTENCE_KEYS}) == 1:
                pending.append(by_name(item)[keys.pop()])
            case None:
                pass
            case _:
                raise InputError(
                    f"{record.where}: an evidence sentence must be a text, an object with a text field "
                    f"or [page, line, sentence], not {_shown(item)}. "
                    f"Name the part that holds the text, as in --evidence '{name}[].KEY' or '{name}[][1]'. "
                    f"If the numbers are sentences, '{name}[]' or '{name}[][]' reads every item."
                )


def _is_line_number(value: object) -> bool:
    is_number = isinstance(value, int | float) or (isinstance(value, str) and _LINE_NUMBER.fullmatch(value.strip()))
    return bool(is_number) and not _YEAR.fullmatch(str(value).strip())


def _shown(value: object) -> str:
    return repr(value)[:40]
