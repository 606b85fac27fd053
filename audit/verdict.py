"""Give a job its status, from what it can do during a pause."""

from killgate.audit.flow import Act, Ask, Doubt, Exempt, Wrapped
from killgate.audit.model import Place, Status, Verdict
from killgate.audit.proof import Event
from killgate.core.home import GLOBAL


def of(events: list[Event], *, keeps_running: bool, programs: list[str]) -> Verdict:
    nodes = [event.node for event in events]
    asks = [ask for event in events if (ask := _ask(event))]
    exempt = [node for node in nodes if isinstance(node, Exempt)]
    heard = [_heard(event) for event in events if _works(event)] or [ask.flags for ask in asks]
    routines = (node.routine for node in nodes if isinstance(node, Wrapped | Exempt))
    parts: dict[str, list[Event]] = {}
    for event in events:
        parts.setdefault(event.part, []).append(event)
    status, why, at = _status(events, keeps_running)
    return Verdict(
        status,
        why,
        at,
        hears=frozenset.intersection(*heard) if heard else frozenset(),
        routine=next(filter(None, routines), ""),
        scope=next((ask.scope for ask in asks if ask.scope), None),
        foreign=any(ask.foreign for ask in asks),
        exempts=any(node.routine for node in exempt),
        own=any(not node.routine for node in exempt),
        waits=any(event.looping and _ask(event) for event in events),
        mirrors=tuple(ask.mirror for ask in asks if ask.mirror),
        programs=tuple(dict.fromkeys(programs)),
        notes=tuple(dict.fromkeys(ask.note for ask in asks if ask.note)),
        parts=tuple((part, _status(own, False)[0]) for part, own in parts.items() if part),
    )


def _status(events: list[Event], keeps_running: bool) -> tuple[Status, str, Place | None]:
    leaks = [event for event in events if _leaks(event)]
    sound = [(event, ask) for event in events if (ask := _ask(event)) and GLOBAL in ask.flags]
    faulty = next((ask for event in events if (ask := _ask(event)) and ask.fault), None)
    exempt = [event.node for event in events if isinstance(event.node, Exempt)]
    excused = next((node for node in exempt if node.routine), None)
    if leaks:
        return _gap(events, leaks, sound, faulty, excused)
    if excused:
        return "exempt", excused.reason, None
    if not sound:
        if faulty:
            return "wrong_flag", faulty.fault, faulty.at
        return ("exempt", exempt[0].reason, None) if exempt else ("unguarded", "no check", None)
    work = [event for event in events if isinstance(event.node, Act | Doubt)]
    if keeps_running and work and not any(event.looping for event, _ in sound):
        return "partial", "it keeps running, and checks only as it starts", sound[0][1].at
    wrapped = isinstance(sound[0][0].node, Wrapped)
    return "guarded", "killgate starts it" if wrapped else "it checks first", sound[0][1].at


def _gap(
    events: list[Event],
    leaks: list[Event],
    sound: list[tuple[Event, Ask]],
    faulty: Ask | None,
    excused: Exempt | None,
) -> tuple[Status, str, Place | None]:
    first = leaks[0]
    match first.node:
        case Doubt(at, why):
            return "unknown", why, at
        case Act(at, what, note):
            pass
        case _:
            assert faulty
            return "wrong_flag", faulty.fault, faulty.at
    later = events[events.index(first) :]
    covered = any(_is_covered(event) for event in events)
    for event in later:
        own_check = event.processes == first.processes[: len(event.processes)]
        if isinstance(event.node, Ask) and GLOBAL in event.node.flags and own_check:
            if all(_is_covered(after) for after in later[later.index(event) :] if _works(after)):
                return "late_check", f"{what} comes before the check at {event.node.at}", at
            break
    if faulty:
        return "wrong_flag", faulty.fault, faulty.at
    if covered or excused:
        return "partial", f"{what} is outside the {'guard' if covered else 'exemption'}", at
    if sound:
        if first.looping and not sound[0][0].looping:
            return "partial", f"{what} repeats in a loop that never checks again", at
        return "unguarded", f"it asks, but {what} runs whatever the answer", at
    for event in leaks:
        if isinstance(event.node, Doubt) and event.node.may_be_check:
            return "unknown", event.node.why, event.node.at
    return "unguarded", f"no check before {what}{note and f' ({note})'}", at


def _ask(event: Event) -> Ask | None:
    node = event.node
    return node.ask if isinstance(node, Wrapped) else node if isinstance(node, Ask) else None


def _works(event: Event) -> bool:
    return isinstance(event.node, Act | Doubt | Wrapped)


def _heard(event: Event) -> frozenset[str]:
    """The flags that would keep it from happening."""
    return event.known | event.node.ask.flags if isinstance(event.node, Wrapped) else event.known


def _is_covered(event: Event) -> bool:
    return _works(event) and GLOBAL in _heard(event)


def _leaks(event: Event) -> bool:
    return _works(event) and not _is_covered(event)
