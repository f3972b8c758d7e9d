"""Formatting of one-line messages."""

from collections.abc import Collection
from difflib import get_close_matches
from textwrap import shorten

from apm.errors import UserError
from apm.utils.redaction import redact_urls

_MAX_LISTED_NAMES = 30


def format_error(error: BaseException) -> str:
    """Return the message on one line, without credentials. Name any type but `UserError`."""
    text = redact_urls(" ".join(str(error).split()))
    if isinstance(error, UserError):
        return text
    return f"{type(error).__name__}: {text[:400]}".rstrip(": ")


def truncate_message(message: str) -> str:
    """Shorten a run's error message for the terminal. The report has the full text."""
    return shorten(message, 200, placeholder=" ...")


def make_unknown_name_error(name: object, location: str, valid_names: Collection[str]) -> UserError:
    """Return the error for a `name`, at the config key `location`, that is not a valid name."""
    return UserError(
        f"config: unknown name {name!r} in {location}. {suggest_name(str(name), valid_names)}"
    )


def suggest_name(name: str, valid_names: Collection[str]) -> str:
    """Return a sentence with the closest valid name or, if none is close, a list of them."""
    if matches := get_close_matches(name, valid_names, n=1):
        return f"Did you mean {matches[0]!r}?"
    listed_names = list(valid_names)[:_MAX_LISTED_NAMES]
    if len(valid_names) > _MAX_LISTED_NAMES:
        listed_names.append("...")
    return f"Known: {', '.join(listed_names)}."


def format_count(amount: int, noun: str) -> str:
    """Return, for example, "1 run" or "1,200 runs"."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def replace_control_characters(text: str) -> str:
    """Replace line breaks and control characters, which would break a table or a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
