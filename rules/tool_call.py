"""One call of a tool, and how to read one from any of the four coding agents."""

import os
from functools import lru_cache

from killgate.core import quick_json
from killgate.core.errors import KillgateError

MAX_BYTES = 8_000_000

# Under these keys, any tool takes text for people.
_PROSE_KEYS = ("description", "justification", "explanation", "commit_message")
# Agents reword these from one try of a command to the next, and they do not change what is run.
_COMMENTARY = ("description", "justification", "explanation", "timeout", "timeout_ms")
# What the tools that write files, notes and plans put in them.
_CONTENT_KEYS = (
    *("content", "contents", "text", "file_text", "old_string", "new_string", "old_str", "new_str"),
    *("oldtext", "newtext", "new_source", "code_edit", "instruction", "instructions", "message"),
    *("body", "title", "plan", "todos", "prompt"),
)
_WRITING_TOOLS = (
    *("write", "edit", "replace", "file", "commit", "pull_request", "issue", "plan", "task"),
    "agent",
)
# An argument is a path if its name has one of these in it, unless that is by chance or it is text.
_PATH_WORDS = ("path", "file", "dir", "folder", "source", "src", "dest", "dst", "target")
_NOT_PATH_WORDS = ("profile", "redirect", "direction", "resource")
_TEXT_ENDINGS = ("text", "content", "contents", "body", "description", "message", "note", "title")
CODE_KEYS = ("code", "script")
FOLDER_READERS = ("grep", "search_file_content", "read_many_files")
_PATCH_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")


class ToolCall:
    """A tool's name, its arguments, and the folder that it would run in.

    `argv` is for a command that killgate itself would start. A call may have no tool.
    """

    def __init__(
        self, tool: str, input: dict[str, object], folder: str, argv: tuple[str, ...] = ()
    ) -> None:
        self.tool = tool
        self.input = input
        self.folder = folder
        self.argv = argv

    @property
    def name(self) -> str:
        """The tool's name in lower case, without an MCP server's prefix."""
        return self.tool.lower().rpartition("__")[2]

    @property
    def command(self) -> str:
        """The shell text that it would run, if any. A patch tool gives its patch the same way."""
        return command_in(self.input)

    @property
    def is_shell(self) -> bool:
        """Whether it runs shell text."""
        return bool(self.command) and "patch" not in self.name

    def strings(self) -> list[tuple[str, str]]:
        """Every string in the input, with the key that it stands under."""
        return _strings(self.input)

    def paths(self) -> list[str]:
        """The strings of the input that are paths, to judge by their keys."""
        return [text for key, text in self.strings() if _is_path_key(key)]

    def may_reach_files(self) -> bool:
        """Whether it has a path, a command or code. If not, self-protection cannot object to it."""
        if _finds_its_own_files(self.tool):
            return True
        for key, value in self.input.items():
            if _may_name_files(key):
                return True
            if isinstance(value, dict | list):
                return any(_may_name_files(key) for key, _ in self.strings())
        return False

    def without_commentary(self) -> dict[str, object]:
        """The input without what an agent says about a command."""
        if not self.command:
            return self.input
        return {key: value for key, value in self.input.items() if key not in _COMMENTARY}

    def without_prose(self) -> dict[str, object]:
        """The input without descriptions, or the contents of a file or message being written."""
        if "patch" in self.name:
            return {"files": patched_files("\n".join(text for _, text in self.strings()))}
        writes = any(word in self.name for word in _WRITING_TOOLS)
        return _without(self.input, _PROSE_KEYS + _CONTENT_KEYS if writes else _PROSE_KEYS)

    def acting_strings(self) -> list[str]:
        """The strings of `without_prose`, apart from the shell text."""
        given = self.without_prose()
        if self.is_shell:
            given = _without(given, ("command", "cmd", "chars"))
        return [text for _, text in _strings(given)]


def read_event(content: bytes) -> dict[str, object]:
    """The JSON that a coding agent hands to its hook."""
    if len(content) > MAX_BYTES:
        raise KillgateError(f"The tool call is larger than {MAX_BYTES:,} bytes.")
    try:
        event = quick_json.loads(content)
    except (ValueError, RecursionError) as error:
        raise KillgateError(f"The tool call on stdin is not JSON ({error}).") from None
    return event if isinstance(event, dict) else {}


def from_event(event: dict[str, object]) -> ToolCall:
    """The call that a hook is asked about."""
    if event.get("tool_name"):
        tool, given = str(event["tool_name"]), _as_object(event.get("tool_input"))
    elif event.get("command"):
        tool, given = "Shell", {"command": event["command"]}
    else:
        raise KillgateError("The JSON on stdin names no tool and no command.")
    roots = event.get("workspace_roots")
    folder = event.get("cwd") or (roots[0] if isinstance(roots, list) and roots else ".")
    inner = (given.get(key) for key in ("workdir", "cwd", "dir_path", "directory"))
    within = (
        next((path for path in inner if isinstance(path, str)), "") if command_in(given) else ""
    )
    path = os.path.abspath(os.path.join(str(folder), os.path.expanduser(within)))
    return ToolCall(tool, given, path)


def from_hook(content: bytes) -> ToolCall:
    """The call in the JSON that a coding agent hands to its hook."""
    return from_event(read_event(content))


def command_in(fields: dict[str, object]) -> str:
    """The shell text among a tool's arguments, if there is any."""
    lines = []
    for key in ("command", "cmd", "chars"):  # all count, since the tool may read any of them
        given = fields.get(key)
        if isinstance(given, list):
            import shlex

            given = shlex.join(map(str, given))
        if given:
            lines.append(str(given))
    return "\n".join(lines)


def patched_files(patch: str) -> list[str]:
    """The files that a patch in Codex's format changes."""
    lines = (line.strip() for line in patch.split("\n"))
    return [line.partition(":")[2].strip() for line in lines if line.startswith(_PATCH_HEADERS)]


@lru_cache(maxsize=1000)
def _finds_its_own_files(tool: str) -> bool:
    return any(word in tool.lower() for word in ("patch", *FOLDER_READERS))


@lru_cache(maxsize=1000)
def _may_name_files(key: str) -> bool:
    return key.lower() in (*CODE_KEYS, "command", "cmd", "chars") or _is_path_key(key.lower())


def _is_path_key(key: str) -> bool:
    for word in _NOT_PATH_WORDS:
        key = key.replace(word, "")
    return any(word in key for word in _PATH_WORDS) and not key.endswith(_TEXT_ENDINGS)


def _strings(fields: dict[str, object]) -> list[tuple[str, str]]:
    found = []
    pending = list(fields.items())
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += ((key, item) for item in value)
        elif isinstance(value, str):
            found.append((key.lower(), value))
    return found


def _without(fields: dict[str, object], keys: tuple[str, ...]) -> dict[str, object]:
    def cleaned(value: object) -> object:
        if isinstance(value, list):
            return [cleaned(item) for item in value]
        return _without(value, keys) if isinstance(value, dict) else value

    return {key: cleaned(value) for key, value in fields.items() if key.lower() not in keys}


def _as_object(given: object) -> dict[str, object]:
    if isinstance(given, str):  # Cursor sends an MCP call's input as JSON text
        try:
            given = quick_json.loads(given.encode(errors="surrogatepass"))
        except ValueError:
            return {"command": given}
    return given if isinstance(given, dict) else {"input": given}
