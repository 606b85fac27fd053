"""Judge one tool call by the flags and the applied policy."""

import json

from killgate.core import fastpath
from killgate.core.errors import KillgateError
from killgate.rules import walks
from killgate.rules.commands import Inspector
from killgate.rules.places import Places
from killgate.rules.tool_call import ToolCall

_READING = ("read", "view", "grep", "glob", "list", "search", "get", "find", "fetch")
_WRITING = ("write", "edit", "replace", "create", "put", "update", "set_", "append")
_SWEEPING = ("delete", "remove", "move", "rename")
_PATH_KEYS = ("path", "file", "dir", "folder", "source", "dest", "target")
_READING_FOLDERS = ("grep", "search_file_content", "read_many_files")
_AS_RIPGREP = {"glob": "--glob", "include": "--glob", "include_pattern": "--glob", "type": "--type"}


def screen(home: str, call: ToolCall, settings: str | None) -> bool:
    """Whether it must go to the council. Raises Blocked if it may not run at all."""
    mirrors, patterns = _policy(home)
    inspector = Inspector(Places(home, mirrors, call.folder, settings), call.folder)
    strings = call.strings()
    tool = call.tool.lower().rpartition("__")[2]
    paths = [text for key, text in strings if any(part in key for part in _PATH_KEYS)]
    inspector.reads(paths)
    if any(name in tool for name in _READING_FOLDERS):
        filters = [f"{_AS_RIPGREP[key]}={text}" for key, text in strings if key in _AS_RIPGREP]
        inspector.reads_whole(walks.of("rg", ["--hidden", *filters, "--", "pattern", *paths]))
    if "patch" in tool:
        inspector.patch("\n".join(text for _, text in strings))
    elif call.command:
        inspector.script(call.command)
    if not _only_reads(tool, call):
        inspector.changes(paths, sweeping=any(verb in tool for verb in _SWEEPING))
        for code in (text for key, text in strings if key in ("code", "script")):
            inspector.code(code)
    if not patterns:
        return False
    from killgate.rules import matching

    return matching.matches(patterns, matching.call_texts(call))


def _only_reads(tool: str, call: ToolCall) -> bool:
    if tool == "ls" or call.command == "view" or "shell" in tool or tool == "bash":
        return True  # a shell's paths say only where it runs
    writes = any(verb in tool for verb in _WRITING + _SWEEPING)
    return not writes and any(verb in tool for verb in _READING)


def _policy(home: str) -> tuple[list[str], list[str]]:
    """The mirrors, and the patterns to ask the council about."""
    try:
        with open(f"{home}/{fastpath.APPLIED}", "rb") as file:
            policy = json.load(file)
        mirrors = [path for paths in policy["mirrors"].values() for path in paths]
        return mirrors, list(policy["hook"]["ask"])
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise KillgateError(
            f"The applied policy in {home} is unreadable ({error}): `killgate apply` mends it."
        ) from None
