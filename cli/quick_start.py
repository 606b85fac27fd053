"""Imported before any command that uses the engine, to shorten its start."""

import sys

# msgspec prefers typing_extensions where it finds it, though on Python 3.11 it needs nothing from
# it. With `inspect`, which it brings along, that is an eighth of a whole `decide`.
if "typing_extensions" not in sys.modules:
    sys.modules["typing_extensions"] = None  # type: ignore[assignment]  # makes its import fail
    try:
        import msgspec  # noqa: F401
    finally:
        del sys.modules["typing_extensions"]
