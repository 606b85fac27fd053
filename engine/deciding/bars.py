"""What stops an action whatever the seats or the operator may say of it."""

from killgate.core import governed_env
from killgate.core.home import GLOBAL, MAIN, Home
from killgate.engine import directives, holds
from killgate.engine.deciding.decision import Call, Motion
from killgate.engine.moment import Moment
from killgate.engine.theses import state
from killgate.lever.flags import Hold


def paused(held: list[Hold]) -> Call:
    hold = min(held, key=lambda hold: hold.kind != "kill")
    what = "everything" if hold.scope == GLOBAL else f"scope {hold.scope}"
    how = "killed" if hold.kind == "kill" else f"paused by {hold.who}"
    return Call("paused", f"{what} is {how}" + (f": {hold.why}" if hold.why else ""))


def by_flags(moment: Moment, home: Home, scope: str) -> Call | None:
    held = holds.over(moment.reader, home, scope)
    if not held and scope != MAIN and (parent := governed_env.inherited()) and parent.scope is None:
        # It was given no scope, so its work is main's: naming another is no way out of a kill.
        held = [hold for hold in holds.over(moment.reader, home, MAIN) if hold.kind == "kill"]
    return paused(held) if held else None


def by_rules(moment: Moment, motion: Motion) -> Call | None:
    action = motion.action
    if reasons := directives.objections(directives.standing(moment.reader, action.scope), action):
        return Call("halted", reasons=tuple(reasons))
    thesis = state.current(moment.reader, action.scope)
    if thesis is None or motion.purpose == "repair":
        return None
    if thesis.blocks_actions if motion.purpose == "action" else thesis.blocks_cycles:
        return Call("waiting", thesis.why_waiting, escalation=thesis.escalation)
    return None
