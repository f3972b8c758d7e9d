"""Validated access to the fields of an untrusted JSON object."""

import reprlib
from collections.abc import Mapping, Sequence


class JsonFields:
    """Reads the keys of one object. Every method raises a `ValueError` for an invalid value."""

    def __init__(self, value: object, location: str) -> None:
        if not isinstance(value, Mapping):
            raise ValueError(f"{location} must be a mapping; got {reprlib.repr(value)}.")
        self._unread = dict(value)
        self._location = location

    def read_value[Value](self, key: str, value_type: type[Value]) -> Value:
        value = self._pop_value(key)
        if type(value) is not value_type:  # `isinstance` would accept a bool as an int.
            raise self.make_error(key, f"of type {value_type.__name__}", value)
        return value

    def read_optional[Value](self, key: str, value_type: type[Value]) -> Value | None:
        if self._unread.get(key, False) is None:
            return self._unread.pop(key)
        return self.read_value(key, value_type)

    def read_index(self, key: str, end: int) -> int | None:
        """Return None, or an integer in `range(end)`."""
        index = self.read_optional(key, int)
        if index is not None and not 0 <= index < end:
            raise self.make_error(key, f"None, or from 0 to {end - 1}", index)
        return index

    def read_choice[Value](self, key: str, choices: Sequence[Value], expected: str = "") -> Value:
        """Return one of `choices`. `expected` describes them, if they are too many to list."""
        value = self._pop_value(key)
        for choice in choices:
            if type(value) is type(choice) and value == choice:
                return choice
        raise self.make_error(key, expected or f"one of {choices}", value)

    def read_list[Item](self, key: str, item_type: type[Item]) -> tuple[Item, ...]:
        items = self.read_value(key, list)
        if any(type(item) is not item_type for item in items):
            raise self.make_error(key, f"a list of {item_type.__name__}", items)
        return tuple(items)

    def read_names(self, key: str) -> tuple[str, ...]:
        names = self.read_list(key, str)
        if len(set(names)) < len(names):
            raise self.make_error(key, "a list of distinct names", list(names))
        return names

    def reject_unread_keys(self) -> None:
        if self._unread:
            key = next(iter(self._unread))
            raise ValueError(f"{self._location} has the unknown key {reprlib.repr(key)}.")

    def make_error(self, key: str, expected: str, value: object) -> ValueError:
        return ValueError(f"{self._location}.{key} must be {expected}; got {reprlib.repr(value)}.")

    def _pop_value(self, key: str) -> object:
        if key not in self._unread:
            raise ValueError(f"{self._location} lacks the key {key!r}.")
        return self._unread.pop(key)
