"""The names of agents, and the flag that pauses one.

An agent's flag is that of a scope which is reserved for it. So all that is true of a pause is true
of an agent's: it needs no ledger, is put back if it vanishes, and reaches the other hosts.
"""

from killgate.core import fastpath
from killgate.core.errors import KillgateError

_PREFIX = "agent--"
MAX_LENGTH = fastpath.MAX_SCOPE_LENGTH - len(_PREFIX)


def is_name(name: str) -> bool:
    """Whether an agent may be called this."""
    return len(name) <= MAX_LENGTH and fastpath.is_scope(name)


def checked(name: str) -> str:
    """The name, if an agent may be called this."""
    if not (isinstance(name, str) and is_name(name)):
        raise KillgateError(
            f"{str(name)[:80]!r} is not an agent's name. Use up to {MAX_LENGTH} lower-case "
            "letters, digits, _ and -."
        )
    return name


def flag_scope(agent: str) -> str:
    """The scope whose flag pauses this agent alone."""
    return _PREFIX + checked(agent)


def agent_of(scope: str) -> str | None:
    """The agent that a scope's flag pauses, if it is such a flag."""
    return scope.removeprefix(_PREFIX) or None if scope.startswith(_PREFIX) else None


def label(scope: str) -> str:
    """What a flag pauses, in words: `scope fleet`, or `agent support`."""
    agent = agent_of(scope)
    return f"agent {agent}" if agent else f"scope {scope}"


def option(scope: str) -> str:
    """How `pause` and `resume` are told of a flag: `--scope fleet`, or `--agent support`."""
    return f"--{label(scope)}"


def is_paused(home: str, agent: str) -> bool:
    """Whether the agent's own flag is set. A caller with no name has none."""
    return bool(agent) and fastpath.is_set(home, flag_scope(agent))
