"""The stop button, veto and flight recorder for software that acts unattended."""

TYPE_CHECKING = False  # every command passes through here, and need not import `typing` for it
if TYPE_CHECKING:
    from killgate._errors import Refused
    from killgate._governor import Governor
    from killgate.core.errors import KillgateError
    from killgate.engine.gate.request import Decision
    from killgate.engine.records.votes import Reason
    from killgate.lever.checking import exit_if_paused, is_paused

__all__ = [
    "Decision",
    "Governor",
    "KillgateError",
    "Reason",
    "Refused",
    "exit_if_paused",
    "is_paused",
]

_MODULES = {
    "Decision": "engine.gate.request",
    "Governor": "_governor",
    "KillgateError": "core.errors",
    "Reason": "engine.records.votes",
    "Refused": "_errors",
    "exit_if_paused": "lever.checking",
    "is_paused": "lever.checking",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'killgate' has no attribute {name!r}")
    from importlib import import_module

    found = globals()[name] = getattr(import_module(f"killgate.{_MODULES[name]}"), name)
    return found
