"""What an agent's own tools for writing, editing, moving and deleting files would destroy."""

import os

from killgate.core.shell.command import ShellCommand
from killgate.rules.builtin import file_commands, file_losses, files, places
from killgate.rules.builtin.findings import Findings
from killgate.rules.saves.at_risk import is_within
from killgate.rules.tool_call import ToolCall

_PATH_KEYS = ("file_path", "path", "notebook_path", "absolute_path", "target_file", "filePath")
# Agents rewrite their plans and notes here as a matter of course.
_AGENT_FOLDERS = (".claude", ".codex", ".gemini", ".cursor")


def examine(call: ToolCall, findings: Findings) -> None:
    """Note what the call would destroy."""
    here = ShellCommand([], call.folder, None)
    if "patch" in call.name and "*** " in (patch := "\n".join(t for _, t in call.strings())):
        examine_patch(patch, here, findings)
        return
    source, destination = call.input.get("source"), call.input.get("destination")
    if "move" in call.name and isinstance(source, str) and isinstance(destination, str):
        file_commands.examine(
            ShellCommand(["mv", source, destination], call.folder, None), findings
        )
    # Tools such as GitHub's take a path too, but it is not one on this machine.
    if call.command == "view" or {"repo", "owner", "bucket", "url"}.intersection(call.input):
        return
    given = (call.input.get(key) for key in _PATH_KEYS)
    for path in (os.path.expanduser(path) for path in given if isinstance(path, str)):
        if "delete" in call.name or "remove" in call.name:
            file_losses.delete(findings, files.DELETE, here, [path], deep=True)
        else:
            is_whole = "write" in call.name or "create" in call.name or call.command == "create"
            _write(findings, here, path, is_whole=is_whole)


def examine_patch(patch: str, here: ShellCommand, findings: Findings) -> None:
    """Note what a patch in Codex's format would destroy."""
    for line in patch.split("\n"):
        header, _, path = (part.strip() for part in line.partition(":"))
        if header == "*** Delete File":
            file_losses.delete(findings, files.DELETE, here, [path], deep=False)
        elif header in ("*** Add File", "*** Move to", "*** Update File"):
            _write(findings, here, path, is_whole=header != "*** Update File")


def _write(findings: Findings, here: ShellCommand, path: str, *, is_whole: bool) -> None:
    if "\0" in here.path(path):
        return
    real = os.path.realpath(here.path(path))
    if not (findings.project and is_within(real, findings.project)):
        is_agents = any(is_within(real, f"{places.home()}/{name}") for name in _AGENT_FOLDERS)
        # An edit quotes the text that it replaces, so nothing is lost that the call does not hold.
        if is_agents or not is_whole:
            return
    file_losses.overwrite(findings, files.OVERWRITE if is_whole else files.EDIT, here, path)
    if not is_whole:
        findings.under(files.EDIT).at_risk.is_edit = True
