"""Read a coding agent's report of how a call ended, and pair it with the call."""

import os
from binascii import crc32

from killgate.rules import recording, runaways
from killgate.rules.tool_call import ToolCall

_REPORTS = ("posttooluse", "posttoolusefailure", "aftertool")
_EXIT_CODE_KEYS = ("exit_code", "exitCode")
_GEMINIS_EXIT_CODE = "\nExit Code: "  # near the end of a shell's output, and only if it is not 0


def is_report(event: dict[str, object]) -> bool:
    """Whether the event comes after its call, so that there is nothing left to judge."""
    return _name_of(event) in _REPORTS


def call_id(home: str, agent: str, event: dict[str, object], call: ToolCall) -> str:
    """An id that a call and its report share, or "" if they cannot be paired."""
    if event.get("tool_use_id"):
        content = recording.encoded([agent, event["tool_use_id"]])
        return f"{crc32(content):08x}{crc32(content[::-1]):08x}"
    if _name_of(event) not in ("beforetool", "aftertool"):
        return ""
    try:
        return _take(_id_file(home, agent, call)) if is_report(event) else recording.new_id()
    except OSError:
        return ""


def expect_report(
    home: str, agent: str, event: dict[str, object], call: ToolCall, its_id: str
) -> None:
    """Keep the id of a call that will run, if its report will not bring one, as in Gemini CLI."""
    if event.get("tool_use_id") or _name_of(event) != "beforetool":
        return
    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        with open(os.open(_id_file(home, agent, call), flags, 0o600), "w") as file:
            file.write(its_id)
    except OSError:  # the call is on record, and only its result will be missing
        return


def outcome_of(event: dict[str, object]) -> tuple[str, str]:
    """The outcome in a report, and the error if there is one. A tool's output is never kept."""
    if _name_of(event) == "posttoolusefailure":
        error = event.get("error") or event.get("error_message") or ""
        return "failed", str(error).partition("\n")[0]  # a command's output may follow
    response = event.get("tool_response")
    if isinstance(response, str) and event.get("tool_name") == "Bash":  # as from Codex
        return "done", "exit code not reported"
    if not isinstance(response, dict):
        return "done", ""
    if error := response.get("error"):
        return "failed", str(error.get("message", "") if isinstance(error, dict) else error)
    code = next((response[key] for key in _EXIT_CODE_KEYS if key in response), None)
    _, found, rest = str(response.get("llmContent", ""))[-200:].rpartition(_GEMINIS_EXIT_CODE)
    if found and _name_of(event) == "aftertool" and event.get("tool_name") == "run_shell_command":
        code = rest.partition("\n")[0]
    if code not in (None, 0, "0"):
        return "failed", f"exit {code}"
    failed = response.get("isError") or response.get("interrupted")
    return ("failed" if failed or response.get("success") is False else "done"), ""


def _name_of(event: dict[str, object]) -> str:
    return str(event.get("hook_event_name")).lower()


def _id_file(home: str, agent: str, call: ToolCall) -> str:
    checksum = crc32(recording.encoded([call.tool, call.without_commentary()]))
    return f"{home}/{runaways.FOLDER}/{agent}.{checksum:08x}.call"


def _take(path: str) -> str:
    with open(path) as file:
        os.unlink(path)
        return file.read()
