"""What an agent is told when its call does not run: why not, and what to do next."""

from killgate.core.text import one_line
from killgate.engine.gate.request import Decision

_LONGEST = 2000
_NOT_RUN = "killgate did not run this call"


def reason(decision: Decision) -> str:
    """A refusal in one line, with what each seat or rule said, and the operator's note."""
    details = dict.fromkeys(one.detail for one in decision.reasons)
    said = "; ".join(detail for detail in details if detail and detail != decision.note)
    return one_line(f"{decision} ({said})" if said else str(decision), _LONGEST)


def for_agent(decision: Decision) -> str:
    """The text that a model gets in place of its tool's result."""
    return f"{_NOT_RUN}. It is {reason(decision).rstrip('.')}. {advice(decision)}"


def advice(decision: Decision) -> str:
    """What the agent should do next."""
    if decision.status == "paused":
        return "Stop, and tell the user. Nothing runs until the operator resumes it."
    if any(one.seat == "operator" for one in decision.reasons):
        return "Do not repeat it, or work around it unless told how. Other work may go on."
    if decision.escalation:
        return f"Tell the user; once they approve {decision.escalation}, repeat this exact call."
    return "Do not try another way."


def of_fault(cause: object) -> str:
    """The text for a call that could not be judged or started."""
    return one_line(f"{_NOT_RUN}: {cause}", _LONGEST)


def of_unknown_outcome(cause: str) -> str:
    """The text for a call that started, and whose result was lost."""
    return (
        f"killgate: the outcome of this call is unknown, because {cause}. "
        "It may have taken effect, so check before you repeat it."
    )
