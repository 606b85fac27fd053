"""Add and remove directives, and try their patterns on an action."""

from msgspec.structs import replace

from killgate.core.errors import KillgateError
from killgate.core.home import checked_scope
from killgate.engine.policy import rule_settings
from killgate.engine.records.actions import Action
from killgate.engine.records.directives import STANDING, Directive, key, record, standing
from killgate.engine.records.votes import Reason
from killgate.engine.workspace.workspace import Workspace

MOST_DIRECTIVES = 200
MAX_LENGTH = 2000


def add(workspace: Workspace, directive: Directive) -> Directive:
    """Record a new directive, and return it with its id."""
    checked_scope(directive.scope)
    if not directive.text.strip() or len(directive.text + (directive.match or "")) > MAX_LENGTH:
        raise KillgateError(f"A directive needs words, up to {MAX_LENGTH:,} characters in all.")
    if directive.budget_usd is not None and directive.budget_usd < 0:
        raise KillgateError("--budget cannot be below 0.")
    if directive.match is not None:
        rule_settings.check_pattern(directive.match, "--match")
    with workspace.write() as tx:
        if directive.match and workspace.masker(tx)(directive.match) != directive.match:
            raise KillgateError("--match holds a secret, which the ledger would mask.")
        if len(tx.members(STANDING)) >= MOST_DIRECTIVES:
            raise KillgateError(f"{MOST_DIRECTIVES} directives stand, which is the limit.")
        return record(tx, directive)


def remove(workspace: Workspace, name: str) -> Directive:
    """Record that a directive no longer stands. Its id may be typed as d3, D3 or 3."""
    wanted = f"d{name.strip().lower().removeprefix('d')}"
    with workspace.write() as tx:
        for directive in standing(tx):
            if directive.id == wanted:
                tx.append(replace(directive, removed=True), directive.scope, key=key(wanted))
                tx.exclude(STANDING, wanted, directive.scope)
                return directive
    raise KillgateError(f"No directive {name[:40]} stands. See `killgate directive list`.")


def objections(directives: list[Directive], action: Action) -> list[Reason]:
    """A reason for each directive whose pattern is found anywhere in the action."""
    patterned = [directive for directive in directives if directive.match]
    if not patterned:
        return []
    from killgate.rules import matching

    texts = matching.directive_texts(action.text, action.command, action.data())
    reasons = []
    for directive in patterned:
        try:
            if rule_settings.search(str(directive.match), texts, matching.FLAGS):
                reasons.append(Reason(directive.id, "directive", directive.text))
        except TimeoutError:
            slow = f"{directive.text} (its pattern took too long to rule this action out)"
            return [*reasons, Reason(directive.id, "directive", slow)]
    return reasons
