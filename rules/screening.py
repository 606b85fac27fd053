"""What the hook judges a call by: killgate's protection of itself, and the applied policy."""

from killgate.core import fastpath, quick_json
from killgate.core.errors import KillgateError
from killgate.rules import folder_reads, runaways
from killgate.rules.protected_paths import ProtectedPaths
from killgate.rules.rulebook import Rulebook
from killgate.rules.self_protection import SelfProtection
from killgate.rules.tool_call import CODE_KEYS, FOLDER_READERS, ToolCall, patched_files

RULE = "self-protection"  # what records and `explain` call it

# Words in a tool's name that tell what it does with the paths in its input.
_READING = ("read", "view", "grep", "glob", "list", "search", "get", "find", "fetch")
_WRITING = ("write", "edit", "replace", "create", "put", "update", "set_", "append")
_SWEEPING = ("delete", "remove", "move", "rename")
_AS_RIPGREP = {"glob": "--glob", "include": "--glob", "include_pattern": "--glob", "type": "--type"}


class HookPolicy:
    """The hook's part of applied.json. A copy that an earlier release wrote has no rules."""

    def __init__(self, home: str) -> None:
        try:
            with open(f"{home}/{fastpath.APPLIED}", "rb") as file:
                policy = quick_json.loads(file.read())
            self.mirrors = [path for paths in policy["mirrors"].values() for path in paths]
            self.rulebook = Rulebook(policy.get("rules", ()), list(policy["hook"]["ask"]))
            self.builtin_off = list(policy.get("builtin", {}).get("off", ()))
            self.max_repeats = int(policy.get("agents", {}).get("max_repeats", runaways.REPEATS))
            self.max_halts = int(policy.get("agents", {}).get("max_halts", runaways.HALTS))
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise KillgateError(
                f"The applied policy in {home} is unreadable ({error}): `killgate apply` mends it."
            ) from None


def protect(home: str, call: ToolCall, mirrors: list[str], settings: str | None) -> None:
    """Raise Blocked if the call would act as the operator, change killgate or read its keys."""
    check(ProtectedPaths(home, mirrors, call.folder, settings), call)


def check(protected: ProtectedPaths, call: ToolCall) -> None:
    """Like `protect`, for a caller that keeps the protected paths from one call to the next."""
    protection = SelfProtection(protected, call.folder)
    strings, paths = call.strings(), call.paths()
    protection.check_reads(paths)
    if any(name in call.name for name in FOLDER_READERS):
        filters = [f"{_AS_RIPGREP[key]}={text}" for key, text in strings if key in _AS_RIPGREP]
        search = ["--hidden", *filters, "--", "pattern", *paths]
        protection.check_folder_read(folder_reads.of("rg", search))
    if call.is_shell:
        protection.check_shell(call.command)
    elif "patch" in call.name:
        protection.check_changes(patched_files("\n".join(text for _, text in strings)))
    if not _only_reads(call):
        protection.check_changes(paths, with_contents=any(verb in call.name for verb in _SWEEPING))
        for code in (text for key, text in strings if key in CODE_KEYS):
            protection.check_code(code)


def _only_reads(call: ToolCall) -> bool:
    if call.name in ("ls", "bash") or call.command == "view" or "shell" in call.name:
        return True  # a shell's paths say only where it runs
    writes = any(verb in call.name for verb in _WRITING + _SWEEPING)
    return not writes and any(verb in call.name for verb in _READING)
