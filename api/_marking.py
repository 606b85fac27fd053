"""While any Governor is open, this process and all that it starts count as governed."""

import os
import threading
from pathlib import Path

from killgate.core import governed_env

_changing = threading.Lock()
_marks: list[str] = []
_before: dict[str, str | None] = {}


def mark(home: Path, scope: str | None) -> str:
    with _changing:
        if not _marks:
            _before.update(
                {name: os.environ.get(name) for name in (governed_env.MARK, governed_env.TOKEN)}
            )
            os.environ.pop(governed_env.TOKEN, None)
        _marks.append(governed_env.mark_for(home, scope))
        os.environ[governed_env.MARK] = _marks[-1]
        return _marks[-1]


def unmark(made: str) -> None:
    with _changing:
        _marks.remove(made)
        for name, value in ({governed_env.MARK: _marks[-1]} if _marks else _before).items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
