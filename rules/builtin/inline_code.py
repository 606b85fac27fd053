"""The files that a few lines of Python, JavaScript, Ruby or Perl would delete or overwrite.

This reads the plain cases: a path written in the call, or in a variable that is set to one.
"""

import os
import re

from killgate.core.shell.command import ShellCommand
from killgate.core.shell.tree import UNKNOWN
from killgate.rules.builtin import file_losses
from killgate.rules.builtin.files import DELETE, OVERWRITE
from killgate.rules.builtin.findings import Findings

_ARGUMENT = r"((?:[^(),;\n]|\([^()\n]{0,200}\)){1,300})"
_RECEIVER = r"(\bPath\([^()\n]{1,200}\)|\b\w+)"
_DELETING = (
    r"\b(?:rmtree|remove_tree|rm_rf|rm_r|rmSync|rmdirSync|removeSync|unlinkSync|emptyDirSync|"
    rf"os\.remove|os\.unlink|fs\.rm|fs\.unlink|File\.delete|(?<!\.)unlink)[( ]{_ARGUMENT}"
    rf"|{_RECEIVER}\.unlink\((?:\)|missing)"
)
_OVERWRITING = (
    rf"\bopen\({_ARGUMENT},\s*(?:mode\s*=\s*)?['\"]w|{_RECEIVER}\.write_(?:text|bytes)\("
    rf"|\b(?:writeFileSync|writeFile|truncateSync|File\.write|file_put_contents)\({_ARGUMENT}"
)
_LITERAL = r"""['"`]([^'"`\n]*)['"`]"""
_HOME = (
    r"(?:require\([^()]*\)\.)?home(?:dir)?\(\)"
    r"|Dir\.home|(?:environ|ENV|getenv)\W+HOME\W\W|env\.HOME"
)
_SIGNS = ("rm", "remove", "unlink", "delete", "empty", "open(", "write", "truncate", "put_")
_MOST_CALLS = 200


def examine(command: ShellCommand, code: str, findings: Findings) -> None:
    """Note what the code would destroy."""
    if not any(sign in code for sign in _SIGNS):
        return
    for groups in re.findall(_DELETING, code)[:_MOST_CALLS]:
        paths = _paths("".join(groups), code, command)
        # In a longer script, a path that is worked out is nearly always one that it made itself.
        is_one_liner = "\n" not in code.strip() and not re.search("te?mp", code, re.IGNORECASE)
        if paths or is_one_liner:
            file_losses.delete(findings, DELETE, command, paths or [UNKNOWN], deep=True)
    for groups in re.findall(_OVERWRITING, code)[:_MOST_CALLS]:
        for path in _paths("".join(groups), code, command):
            file_losses.overwrite(findings, OVERWRITE, command, path)


def _paths(expression: str, code: str, command: ShellCommand) -> list[str]:
    """The paths that an expression stands for, as far as it spells them out."""
    name = expression.strip()
    if name.isidentifier():
        assigned = re.search(rf"\b{name}(?:\s*=(?!=)| in | of )([^;\n]{{1,300}})", code)
        expression = assigned[1] if assigned else ""
    is_home = re.search(_HOME, expression)
    pieces = re.findall(_LITERAL, re.sub(_HOME, "", expression))
    if "chdir" in code or re.search(r"\bte?mp|\{", re.sub("['\"]/tmp", "", expression)):
        return []
    if expression.strip().startswith("[") and not is_home:
        return pieces
    pieces = ["~", *(piece.lstrip("/") for piece in pieces)] if is_home else pieces
    if not pieces:
        return []
    path = os.path.expanduser(os.path.join(*pieces))
    if "glob" not in expression or UNKNOWN in command.path(path):
        return [path]
    import glob

    pattern = (
        os.path.join(os.path.dirname(path), "**", pieces[-1]) if "rglob" in expression else path
    )
    return glob.glob(pattern, root_dir=command.folder, recursive=True) or [os.devnull]
