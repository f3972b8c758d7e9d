"""Conversion between a model and a list of JSON entries, with arrays in separate archive members.

An entry is an array, an object of a class in the registry, or a pickle of any other object. It
refers only to earlier entries, so a model is decoded in one pass.
"""

import io
import pickle
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.metadata_routing import MetadataRequest

from apm.persistence.archive import ArchiveReader
from apm.persistence.registry import (
    REGISTRY,
    Fields,
    build_object,
    convert_to_state,
    find_base_tag,
    find_tag,
    get_fields,
    split_state,
)
from apm.persistence.validation import check_fields
from apm.utils.estimator import FORMAT_KEY, PICKLE_FORMAT, Estimator

Json = Any
State = dict[str, Any]  # by attribute name

# Counted once for each reference, since nested references can describe exponential work.
MAX_OBJECT_COUNT = 2_000_000

_PICKLE_PROTOCOL = 5
# In the pickled state of a user's subclass: the tag of its apm base class, and that one's fields.
_BASE_FIELDS_KEY = "_apm_base_fields"


def _build_random_state(items: Iterable[Any]) -> np.random.RandomState:
    state = tuple(items)
    _, keys, position, *_ = state
    if not 0 <= position <= len(keys):  # numpy does not check this index.
        raise ValueError(f"a random state has position {position}; expected 0 to {len(keys)}")
    rng = np.random.RandomState()
    rng.set_state(state)
    return rng


_COLLECTION_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "list": list,
    "tuple": tuple,
    "set": set,
    "dict": dict,
    "bytes": bytes,
    "objects": lambda items: np.fromiter(items, object),
    "scalar": lambda items: next(items)[()],
    "random state": _build_random_state,
}


class Encoder:
    def __init__(self, write_member: Callable[[str, bytes], None]) -> None:
        self.entries: list[Json] = []
        self._write_member = write_member
        # By id. The object is kept alive, so that its id is not reused.
        self._encoded: dict[int, tuple[int, Any]] = {}
        self._pending_ids: set[int] = set()  # of objects whose entries are being encoded

    def encode(self, value: Any) -> Json:
        cls = type(value)
        if value is None or cls in (bool, int, float, str):
            return value
        if cls in (list, tuple, set, dict, bytes):
            return self._encode_collection(cls.__name__, value.items() if cls is dict else value)
        if cls is np.ndarray and value.dtype == object and value.ndim == 1:
            return self._encode_collection("objects", value)
        if isinstance(value, np.generic):
            return self._encode_collection("scalar", [np.asarray(value)])
        if cls is np.random.RandomState and isinstance(state := value.get_state(), tuple):
            return self._encode_collection("random state", state)
        if id(value) not in self._encoded:
            if id(value) in self._pending_ids:
                raise ValueError(f"Cannot save a {cls.__name__} that refers to itself. Use pickle.")
            self._pending_ids.add(id(value))
            self.entries.append(self._encode_entry(value))
            self._pending_ids.remove(id(value))
            self._encoded[id(value)] = len(self.entries) - 1, value
        return {"entry": self._encoded[id(value)][0]}

    def _encode_collection(self, collection_type: str, items: Iterable[Any]) -> Json:
        return {collection_type: [self.encode(item) for item in items]}

    def _encode_entry(self, value: Any) -> Json:
        if tag := _find_model_part_tag(value):
            fields = {name: self.encode(field) for name, field in get_fields(tag, value).items()}
            return {"tag": tag, "fields": fields}
        content = io.BytesIO()
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            np.lib.format.write_array(content, value, allow_pickle=False)
            return {"array": self._write_content(content, "npy")}
        _EntryPickler(content, lambda part: self._get_persistent_id(part, value)).dump(value)
        member_name = self._write_content(content, "pickle")
        return {"pickle": member_name, "class_name": type(value).__name__}

    def _get_persistent_id(self, part: Any, pickled_value: Any) -> Json:
        """Encode apm's objects outside the pickle, which would store their Python names."""
        if not (type(part).__module__.startswith("apm.") and _find_model_part_tag(part)):
            return None
        if isinstance(pickled_value, MetadataRequest) and id(part) in self._pending_ids:
            return type(part).__name__  # Its owner: a reference cycle, used only in messages.
        return self.encode(part)

    def _write_content(self, content: io.BytesIO, suffix: str) -> str:
        member_name = f"{len(self.entries)}.{suffix}"
        self._write_member(member_name, content.getvalue())
        return member_name


def _find_model_part_tag(value: object) -> str | None:
    tag = find_tag(type(value))
    return tag if tag and REGISTRY[tag].is_model_part else None


class _EntryPickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, get_persistent_id: Callable[[Any], Json]) -> None:
        super().__init__(file, _PICKLE_PROTOCOL)
        self._get_persistent_id = get_persistent_id

    def persistent_id(self, value: Any) -> Json:
        return self._get_persistent_id(value)

    def reducer_override(self, value: Any) -> Any:
        """Pickle the inherited attributes of a user's subclass under their stored names."""
        if not isinstance(value, Estimator) or not (tag := find_base_tag(type(value))):
            return NotImplemented
        reduction: Any = value.__reduce_ex__(_PICKLE_PROTOCOL)
        if len(reduction) < 3 or not isinstance(reduction[2], dict):
            return reduction
        fields, state = split_state(tag, reduction[2])
        state.pop(FORMAT_KEY, None)
        return *reduction[:2], state | {_BASE_FIELDS_KEY: (tag, fields)}, *reduction[3:]


class _EntryUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        cls = super().find_class(module, name)
        if isinstance(cls, type) and issubclass(cls, Estimator) and not find_tag(cls):
            return make_converting_class(cls, _expand_base_fields)
        return cls


def _expand_base_fields(state: State) -> State:
    if _BASE_FIELDS_KEY in state:
        base_state = convert_to_state(*state.pop(_BASE_FIELDS_KEY))
        return base_state | state
    return state


def make_converting_class(cls: type, convert_state: Callable[[State], State]) -> type:
    """Return a subclass whose objects become instances of `cls` when they are unpickled."""

    def set_state(self: Any, state: State) -> None:
        self.__class__ = cls
        if isinstance(self, Estimator):
            self.__setstate__(convert_state(state) | {FORMAT_KEY: PICKLE_FORMAT})
        else:
            vars(self).update(convert_state(state))

    return type(cls.__name__, (cls,), {"__setstate__": set_state})


class Decoder:
    """If `opens_pickles`, it runs them, so the caller must first reject or trust those entries.

    Otherwise each becomes None, and the model can be inspected but not used.
    """

    unpickler_class: ClassVar[type[pickle.Unpickler]] = _EntryUnpickler
    class_name_key: ClassVar = "class_name"  # of an entry that is a pickle

    def __init__(self, entries: list[Json], archive: ArchiveReader, opens_pickles: bool) -> None:
        self._opens_pickles = opens_pickles
        self._archive = archive
        self._objects: list[Any] = []
        self._object_counts: list[int] = []  # of each entry, with all that it refers to
        self._object_count = 0
        for entry in entries:
            self._object_count = 1
            self._objects.append(self._decode_entry(entry))
            self._object_counts.append(self._object_count)

    @classmethod
    def list_pickled_classes(cls, entries: list[Json]) -> list[str]:
        return [entry[cls.class_name_key] for entry in entries if "pickle" in entry]

    def decode(self, value: Json) -> Any:
        if not isinstance(value, dict):
            return value
        ((value_type, content),) = value.items()
        if value_type != "entry":
            return _COLLECTION_BUILDERS[value_type](map(self.decode, content))
        self._object_count += self._object_counts[content]
        if self._object_count > MAX_OBJECT_COUNT:
            raise ValueError(f"it refers to more objects than the limit of {MAX_OBJECT_COUNT:,}")
        return self._objects[content]

    def _decode_entry(self, entry: Json) -> Any:
        if "array" in entry:
            return self._archive.read_array(entry["array"])
        if "pickle" in entry:
            if not self._opens_pickles:
                return None
            cls = type("Unpickler", (self.unpickler_class,), {"persistent_load": self.decode})
            return cls(io.BytesIO(self._archive.read_bytes(entry["pickle"]))).load()
        fields = {name: self.decode(field) for name, field in entry["fields"].items()}
        return self._decode_object(entry, fields)

    def _decode_object(self, entry: Json, fields: Fields) -> Any:
        return build_validated_object(entry["tag"], fields)


def build_validated_object(tag: str, fields: Fields) -> Any:
    if tag not in REGISTRY or not REGISTRY[tag].is_model_part:
        raise ValueError(f"it has the unknown tag {tag!r}")
    check_fields(tag, fields)
    return build_object(tag, fields)
