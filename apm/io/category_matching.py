"""Matching a new file's cells to the categories of the training file."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from apm.errors import UserError
from apm.utils.messages import suggest_name

BOOLEAN_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}

_NUMBER = re.compile(r"0*(\d+?)(?:[.,](\d*?)0*)?")


def match_categories(values: Sequence[str], categories: Sequence[str]) -> np.ndarray:
    """Return the index in `categories` of each of `values`, or -1.

    A variant of exactly one category matches it: `YES` matches `yes`, `7.0` matches `07`, and `1`
    matches `True`.
    """
    indices_by_name = {name: index for index, name in enumerate(categories)}
    indices = np.array([indices_by_name.get(value, -1) for value in values], np.intp)
    unmatched = np.flatnonzero(indices < 0).tolist()
    if unmatched:
        keys = list(map(_normalize_category, categories))
        key_counts = Counter(keys)
        indices_by_key = {key: index for index, key in enumerate(keys) if key_counts[key] == 1}
        indices[unmatched] = [
            indices_by_key.get(_normalize_category(values[index]), -1) for index in unmatched
        ]
    return indices


def find_class_index(name: str, class_names: Sequence[str]) -> int:
    """Return the index of the class that a user names. Raise a `UserError` if there is none."""
    (index,) = match_categories([name], class_names)
    if index < 0:
        raise UserError(f"There is no class {name!r}. {suggest_name(name, class_names)}")
    return int(index)


def _normalize_category(name: str) -> str:
    name = unicodedata.normalize("NFKC", name).casefold()
    if match := _NUMBER.fullmatch(name):
        return f"{match[1]}.{match[2] or ''}".removesuffix(".")
    return BOOLEAN_WORDS.get(name, name)
