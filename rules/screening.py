"""Judge one tool call: by killgate's protection of itself, and then by `[hook] ask`."""

from killgate.core import fastpath, quick_json
from killgate.core.errors import KillgateError
from killgate.rules import folder_reads
from killgate.rules.protected_paths import ProtectedPaths
from killgate.rules.self_protection import SelfProtection
from killgate.rules.tool_call import ToolCall, patched_files

# Words in a tool's name that tell what it does with the paths in its input.
_READING = ("read", "view", "grep", "glob", "list", "search", "get", "find", "fetch")
_WRITING = ("write", "edit", "replace", "create", "put", "update", "set_", "append")
_SWEEPING = ("delete", "remove", "move", "rename")
_READING_FOLDERS = ("grep", "search_file_content", "read_many_files")
_PATH_KEYS = ("path", "file", "dir", "folder", "source", "dest", "target")
_AS_RIPGREP = {"glob": "--glob", "include": "--glob", "include_pattern": "--glob", "type": "--type"}


def screen(home: str, call: ToolCall, settings: str | None) -> bool:
    """Whether the call must go to the council. Raises Blocked if it may not run at all."""
    mirrors, patterns = _policy(home)
    protected = ProtectedPaths(home, mirrors, call.folder, settings)
    _protect(SelfProtection(protected, call.folder), call)
    if not patterns:
        return False
    from killgate.rules import matching  # a policy with no patterns need not load it

    return matching.matches(patterns, matching.call_texts(call))


def _protect(protection: SelfProtection, call: ToolCall) -> None:
    strings = call.strings()
    paths = [text for key, text in strings if any(part in key for part in _PATH_KEYS)]
    protection.check_reads(paths)
    if any(name in call.name for name in _READING_FOLDERS):
        filters = [f"{_AS_RIPGREP[key]}={text}" for key, text in strings if key in _AS_RIPGREP]
        search = ["--hidden", *filters, "--", "pattern", *paths]
        protection.check_folder_read(folder_reads.of("rg", search))
    if call.is_shell:
        protection.check_shell(call.command)
    elif "patch" in call.name:
        protection.check_changes(patched_files("\n".join(text for _, text in strings)))
    if not _only_reads(call):
        protection.check_changes(paths, with_contents=any(verb in call.name for verb in _SWEEPING))
        for code in (text for key, text in strings if key in ("code", "script")):
            protection.check_code(code)


def _only_reads(call: ToolCall) -> bool:
    if call.name in ("ls", "bash") or call.command == "view" or "shell" in call.name:
        return True  # a shell's paths say only where it runs
    writes = any(verb in call.name for verb in _WRITING + _SWEEPING)
    return not writes and any(verb in call.name for verb in _READING)


def _policy(home: str) -> tuple[list[str], list[str]]:
    """The mirrors, and the patterns to ask the council about."""
    try:
        with open(f"{home}/{fastpath.APPLIED}", "rb") as file:
            policy = quick_json.loads(file.read())
        mirrors = [path for paths in policy["mirrors"].values() for path in paths]
        return mirrors, list(policy["hook"]["ask"])
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise KillgateError(
            f"The applied policy in {home} is unreadable ({error}): `killgate apply` mends it."
        ) from None
