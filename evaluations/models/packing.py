"""Bulky values are kept as compressed JSON in the database, since workers on other machines share no disk."""

import hashlib
import zlib
from typing import Any

import orjson


def _json(value: Any) -> bytes:
    return orjson.dumps(value, default=tuple, option=orjson.OPT_SERIALIZE_NUMPY)


def pack(value: Any) -> bytes:
    return zlib.compress(_json(value), level=1)


def unpack(packed: bytes | memoryview) -> Any:
    return orjson.loads(zlib.decompress(packed))


def digest(value: Any) -> str:
    """Identifies content, so that importing the same thing twice stores it once."""
    return hashlib.sha256(_json(value)).hexdigest()
