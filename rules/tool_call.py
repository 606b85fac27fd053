"""One tool call, as any of the four agents describes it."""

import json
import os

from killgate.core.errors import KillgateError

MAX_BYTES = 8_000_000


class ToolCall:
    def __init__(self, content: bytes) -> None:
        if len(content) > MAX_BYTES:
            raise KillgateError(f"The tool call is larger than {MAX_BYTES:,} bytes.")
        try:
            event = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise KillgateError(f"The tool call on stdin is not JSON ({error}).") from None
        if not (isinstance(event, dict) and (event.get("tool_name") or event.get("command"))):
            raise KillgateError("The JSON on stdin names no tool and no command.")
        self.tool = str(event.get("tool_name") or "Shell")
        given = event.get("tool_input") if event.get("tool_name") else event
        self.input = _as_object(given) if given is not event else {"command": event["command"]}
        roots = event.get("workspace_roots")
        folder = event.get("cwd") or (roots[0] if isinstance(roots, list) and roots else ".")
        inner = (self.input.get(key) for key in ("workdir", "cwd", "dir_path", "directory"))
        within = next((path for path in inner if isinstance(path, str)), "") if self.command else ""
        self.folder = os.path.abspath(os.path.join(str(folder), os.path.expanduser(within)))

    @property
    def command(self) -> str:
        """The shell text that it would run, if any."""
        given = self.input.get("command") or self.input.get("cmd") or self.input.get("chars") or ""
        if isinstance(given, list):
            import shlex

            return shlex.join(map(str, given))
        return str(given)

    @property
    def summary(self) -> str:
        return f"{self.tool}: {self.command or json.dumps(self.input, ensure_ascii=False)}"

    def strings(self) -> list[tuple[str, str]]:
        """Every string in the input, with the key that it stands under."""
        found = []
        pending = list(self.input.items())
        while pending:
            key, value = pending.pop()
            if isinstance(value, dict):
                pending += value.items()
            elif isinstance(value, list):
                pending += ((key, item) for item in value)
            elif isinstance(value, str):
                found.append((key.lower(), value))
        return found


def _as_object(given: object) -> dict[str, object]:
    if isinstance(given, str):  # Cursor sends an MCP call's input as JSON text
        try:
            given = json.loads(given)
        except ValueError:
            return {"command": given}
    return given if isinstance(given, dict) else {"input": given}
