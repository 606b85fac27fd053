"""killgate's protection of itself, for the calls that reach the gate without the hook."""

import os
import time
from functools import lru_cache

from killgate.core import fastpath
from killgate.rules import screening
from killgate.rules.protected_paths import ProtectedPaths
from killgate.rules.self_protection import Blocked
from killgate.rules.tool_call import ToolCall

RULE = screening.RULE


def objection(home: str, call: ToolCall) -> str:
    """Why the call may not run, or "" if it neither acts as the operator nor touches killgate."""
    try:
        applied_at = os.stat(f"{home}/{fastpath.APPLIED}").st_mtime_ns
        protected = _protected_paths(home, call.folder, (applied_at, int(time.monotonic())))
        screening.check(protected, call)
    except Blocked as blocked:
        return str(blocked)
    except Exception as error:  # such as a shell line that is nested too deeply
        return f"it could not be checked ({str(error).rstrip('.')})"
    return ""


@lru_cache(maxsize=16)
def _protected_paths(home: str, folder: str, version: object) -> ProtectedPaths:
    """Finding these takes far longer than a call, so they are kept until `version` changes."""
    return ProtectedPaths(home, screening.HookPolicy(home).mirrors, folder, None)
