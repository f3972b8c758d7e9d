"""Seeds derive from a run's identity, never from its order or its worker."""

import hashlib


def derive_seed(*identity: str | int | float) -> int:
    """Return a 63-bit seed for, say, (base seed, data set name, repetition)."""
    text = "/".join(str(part) for part in identity)
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1
