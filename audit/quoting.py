"""Write commands that a scheduler will start: absolute, and quoted for its own syntax."""

import os
import re
import sys
from collections.abc import Iterable

_PLAIN = re.compile(r"[\w@%$+=:,./-]+", re.ASCII)
_ESCAPES = {
    **{code: f"\\x{code:02x}" for code in (*range(0x20), 0x7F)},
    ord("\\"): "\\\\",
    ord('"'): '\\"',
}


def own_command() -> list[str]:
    """The command that starts this killgate from any folder, with any PATH."""
    beside_python = os.path.join(os.path.dirname(sys.executable), "killgate")
    for program in (os.path.abspath(sys.argv[0]), beside_python):
        is_program = os.path.isfile(program) and os.access(program, os.X_OK)
        if is_program and os.path.basename(program) == "killgate":
            return [program]
    return [sys.executable, "-P", "-m", "killgate"]  # -P: not a `killgate` in the job's folder


def systemd_value(text: str) -> str:
    """One item of a setting such as Environment=, where `%` is special and `$` is not."""
    text = text.replace("%", "%%")
    return text if _PLAIN.fullmatch(text) else f'"{text.translate(_ESCAPES)}"'


def systemd_command(argv: Iterable[str]) -> str:
    """The value of an Exec line that runs exactly `argv`. Only arguments expand `$`."""
    program, *arguments = argv
    return " ".join(map(systemd_value, [program, *(word.replace("$", "$$") for word in arguments)]))
