"""Removal of credentials and local paths from what is logged, stored or shown."""

import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

REDACTED = "REDACTED"

_URL_USERINFO = re.compile(r"(?<=://)[^\s/]*@")
# HTTP clients also report a URL as its path alone, so a query is recognized by its `key=value`.
_URL_QUERY = re.compile(r"""(://[^\s?]*)\?[^\s'")]+|(/[^\s?/]*)\?[^\s'")=]+=[^\s'")]*""")
_SECRET_KEY = re.compile(
    r"(?i)(^|[_-])(api_?key|(access|api|auth|hf)_(key|token)|secret(_key)?|password)$|^token$"
)


def redact_urls(text: str) -> str:
    """Return `text` without the user name, password and query of any URL in it."""
    return _URL_QUERY.sub(r"\1\2", _URL_USERINFO.sub("", text))


def redact_settings(value: Any) -> Any:
    """Return a copy of nested settings, with URLs and keys such as `api_key` redacted."""
    if isinstance(value, str):
        return redact_urls(value)
    if isinstance(value, list):
        return list(map(redact_settings, value))
    if not isinstance(value, Mapping):
        return value
    return {
        key: REDACTED if _is_secret(key, item) else redact_settings(item)
        for key, item in value.items()
    }


def strip_local_directories(value: Any) -> Any:
    """Reduce the absolute paths in JSON to what distinguishes them, since reports are shared."""
    if isinstance(value, list):
        return list(map(strip_local_directories, value))
    if not isinstance(value, Mapping):
        return Path(value).name if _is_local_path(value) else value
    paths = list(filter(_is_local_path, [*value, *value.values()]))
    common_directory = os.path.commonpath([Path(path).parent for path in paths]) if paths else ""

    def strip_item(item: Any) -> Any:
        if item in paths:
            return os.path.relpath(item, common_directory)
        return strip_local_directories(item)

    return {strip_item(key): strip_item(item) for key, item in value.items()}


def _is_local_path(value: Any) -> bool:
    # A column name such as "/per day" is not a path, since no such file exists.
    return isinstance(value, str) and Path(value).is_absolute() and os.path.lexists(value)


class RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact_urls(super().format(record))


def _is_secret(key: object, value: object) -> bool:
    return isinstance(value, str) and _SECRET_KEY.search(str(key)) is not None
