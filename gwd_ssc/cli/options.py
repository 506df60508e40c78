"""`--cfg-options`, read as MMEngine reads them but without it."""

import re
from typing import Any

from gwd_ssc.errors import UserError

# Their values are taken as typed. MMEngine would remove a path's spaces and split it at commas.
_PATH_ENDINGS = ("_root", "_dir", "load_from", "checkpoint", "negatives")
_WORDS = {"None": None, "true": True, "false": False}
_BRACKETS = {"[": "]", "(": ")"}
_DEEPEST = 20


def parse_options(options: list[str]) -> dict[str, Any]:
    """KEY=VALUE words as a dict. A value is a number, a word, or a list or tuple of values."""
    parsed = {}
    for option in options:
        key, equals, text = option.partition("=")
        if not equals:
            raise UserError(f"--cfg-options takes KEY=VALUE, got {option!r}")
        is_path = key.endswith(_PATH_ENDINGS) and text != "None"
        try:
            parsed[key] = text if is_path else _parse_value(text)
        except ValueError as error:
            raise UserError(f"--cfg-options {key}: {error}") from None
    return parsed


def _parse_value(text: str) -> Any:
    bare = text.strip("'\"").replace(" ", "")
    tokens = [token for token in re.split(r"([][(),])", bare) if token]
    has_comma = False
    items: list[Any] = []
    enclosing: list[tuple[str, list[Any]]] = []
    for token in tokens:
        if token in _BRACKETS:
            if len(enclosing) == _DEEPEST:
                raise ValueError(f"its brackets nest deeper than the limit of {_DEEPEST}")
            enclosing.append((_BRACKETS[token], items))
            items = []
        elif token in _BRACKETS.values():
            if not enclosing or enclosing[-1][0] != token:
                raise ValueError("its brackets do not match")
            closed = items if token == "]" else tuple(items)
            items = enclosing.pop()[1]
            items.append(closed)
        elif token == ",":
            has_comma |= not enclosing
        else:
            items.append(_parse_word(token.strip("'\"")))
    if enclosing:
        raise ValueError("its brackets do not match")
    if has_comma or len(items) > 1:
        return items
    return items[0] if items else ""


def _parse_word(word: str) -> Any:
    for number_type in int, float:
        try:
            return number_type(word)
        except ValueError:
            continue
    return _WORDS.get(word if word == "None" else word.lower(), word)
