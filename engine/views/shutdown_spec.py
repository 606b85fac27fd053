"""The whole shutdown spec on one page, from the applied policy and the open theses."""

import shlex
from collections.abc import Iterator

from killgate.core.home import GLOBAL
from killgate.core.text import counted
from killgate.engine import markdown
from killgate.engine.gate import budget
from killgate.engine.policy import applied_policy, shadow
from killgate.engine.policy.settings import Policy
from killgate.engine.records import directives, theses
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.theses import Thesis
from killgate.engine.records.votes import dollars
from killgate.engine.views.health import health_view
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import coverage
from killgate.rules.rulebook import HOOK_ASK


def render(workspace: Workspace) -> tuple[str, list[str]]:
    """Write the spec as a Markdown page, and list the safeguards that the home still lacks."""
    snapshot = workspace.snapshot()
    applied = workspace.applied(snapshot.reader)
    policy = applied.policy
    current = (
        (scope, theses.current(snapshot.reader, scope)) for scope in theses.scopes(snapshot.reader)
    )
    open_theses = {scope: thesis for scope, thesis in current if thesis and thesis.is_open}
    missing = list(_missing(workspace, snapshot, policy, open_theses))
    page = markdown.page(
        "# Shutdown spec",
        f"For {markdown.inline(workspace.author.host)}, as of {markdown.utc(snapshot.now)}, "
        f"under policy `{applied.id}`. Ledger head: `{snapshot.reader.head}`.",
        "## Still missing",
        markdown.bullets(missing) or "Nothing.",
        "## Who decides",
        *_council(policy),
        *_rules(snapshot, applied),
        "## On what evidence, at what threshold",
        *(part for scope, thesis in open_theses.items() for part in _thesis(scope, thesis)),
        *_prohibitions(snapshot),
        *_signals(snapshot, policy),
        "## Who breaks a tie",
        "Nobody breaks one in an action's favour: a single no halts it. A second halt goes to the "
        "operator, whose approval releases that exact action once. Nobody can overrule TRIGGERED, "
        "a directive, a pause or a kill.",
        "When a thesis fails, over half of the seats can keep it for one more window or pivot, and "
        "only all of them can kill. Any other ballot waits for the operator, and blocks the scope.",
        "## What stops everything",
        markdown.bullets(_stops(workspace, snapshot, policy)),
        "## What is exempt",
        _exemptions(policy),
        "## What is logged, and where",
        _logging(workspace, policy),
        "## Who is told",
        _who_is_told(policy),
    )
    return page, missing


def _council(policy: Policy) -> list[str]:
    council = policy.council
    if not council.seats:
        return ["The operator. The council has no seats, so each action waits for a person."]
    rows = ((seat.name, seat.provider, seat.model or "", seat.role or "") for seat in council.seats)
    return [
        f"A council of {counted(len(council.seats), 'seat')} votes before each gated action. It "
        f"runs only if every seat says yes within {markdown.inline(council.timeout)}, "
        f"with a confidence of at least {council.min_confidence}, and none says TRIGGERED.",
        markdown.table(("Seat", "Provider", "Model", "Role"), rows),
        *(["Their charter:", markdown.block(council.charter)] if council.charter else []),
    ]


def _rules(snapshot: Snapshot, applied: applied_policy.Applied) -> Iterator[str]:
    rows = [
        (rule.name, str(rule), rule.then, rule.limit or "", rule.reason)
        for rule in applied.rulebook.rules
    ]
    rows += [
        (HOOK_ASK, f"in the hook, {pattern}", "council", "", "")
        for pattern in applied.policy.hook.ask
    ]
    if rows:
        yield "### Rules"
        yield (
            "The strictest rule that matches a call decides it: `allow` needs no vote, `council` "
            "is as above, `ask` goes to the operator, and `deny` halts it."
        )
        yield markdown.table(("Rule", "Matches", "Then", "Limit", "Reason"), rows)
    for scope, end in shadow.active(snapshot).items():
        yield f"SHADOW: until {markdown.utc(end)}, rules and votes stop nothing in scope `{scope}`."


def _thesis(scope: str, thesis: Thesis) -> list[str]:
    spec = thesis.spec
    window = markdown.inline(spec.window) if spec.window else counted(spec.cycles or 0, "cycle")
    rows = (
        (leg.name, (" or " if leg.any else " and ").join(leg.any or leg.all)) for leg in spec.legs
    )
    successor = (
        f" Its successor is {markdown.inline(thesis.successor.name)}." if thesis.successor else ""
    )
    return [
        f"### Thesis {markdown.inline(spec.name)}, in scope `{scope}`",
        f"> {markdown.inline(spec.claim)}",
        f"It must pass {spec.need} of {counted(len(spec.legs), 'leg')} every {window}.{successor}",
        markdown.table(("Leg", "Passes if"), rows),
    ]


def _prohibitions(snapshot: Snapshot) -> list[str]:
    rows = [
        (directive.id, directive.scope, directive.text, directive.match or "")
        for directive in directives.standing(snapshot.reader)
    ]
    header = ("Id", "Scope", "Directive", "Halts with no vote on")
    return ["### Directives", markdown.table(header, rows)] if rows else []


def _signals(snapshot: Snapshot, policy: Policy) -> list[str]:
    rows = []
    for signal in health_view(snapshot, recent=1).signals:
        fixes = [name for name, fix in policy.sre.fixes.items() if fix.when == signal.name]
        rule = "not set" if signal.state == "unset" else signal.threshold or "must answer"
        rows.append((signal.name, rule, ", ".join(fixes)))
    return ["### Signals", markdown.table(("Signal", "Rule", "Repair, after a vote"), rows)]


def _stops(workspace: Workspace, snapshot: Snapshot, policy: Policy) -> Iterator[str]:
    flag = markdown.code(str(workspace.home.flag(GLOBAL)))
    yield f"Anyone, with `killgate pause` or by creating {flag}. Only the operator can resume."
    if (cap := budget.cap(snapshot, policy)) is not None:
        yield f"Spending over {markdown.inline(dollars(cap))} in a day pauses whatever spent it."
    if repeats := policy.agents.max_repeats:
        yield f"The same call {repeats} times in a row, within ten minutes, pauses that agent."
    if halts := policy.agents.max_halts:
        yield f"{counted(halts, 'halt')} in a row pause that agent."
    switch = policy.sre.dead_man
    if switch.enabled:
        after = markdown.inline(switch.after)
        yield f"{after} with no sign of the operator pauses `{switch.scope}`."
    for scope, paths in policy.mirrors.items():
        yield f"A pause of `{scope}` also writes {', '.join(map(markdown.code, paths))}."


def _exemptions(policy: Policy) -> str:
    routines = policy.routines.items()
    rows = [
        (name, shlex.join(routine.command or ()), routine.exempt)
        for name, routine in routines
        if routine.exempt
    ]
    return markdown.table(("Routine", "Only this command", "Why"), rows) if rows else "Nothing."


def _logging(workspace: Workspace, policy: Policy) -> str:
    url_env = policy.store.url_env
    ledger = (
        f"the PostgreSQL ledger at `{url_env}`"
        if url_env
        else markdown.code(str(workspace.home.ledger))
    )
    published = "and is published with a receipt" if policy.publish else "and is not published"
    return (
        f"Every call, vote, ruling, outcome, answer, pause and repair goes to {ledger}, an "
        "append-only hash chain, and no action that needs a vote or a person starts before its "
        "ruling is there. Each failed "
        f"thesis gets a verdict in {markdown.code(str(workspace.home.verdicts))}, {published}."
    )


def _who_is_told(policy: Policy) -> str:
    notify = policy.notify
    ways = [markdown.code(shlex.join(notify.command))] if notify.command else []
    ways += [f"the Apprise URLs in `{notify.urls_env}`"] if notify.urls_env else []
    ways += [f"{name} on a phone" for name in notify.phones]
    if not ways:
        return "Only whoever looks at the console, `killgate status` or `killgate inbox`."
    return f"The operator, by {' and '.join(ways)}: of escalations, vetoes, verdicts and alarms."


def _missing(
    workspace: Workspace, snapshot: Snapshot, policy: Policy, open_theses: dict[str, Thesis]
) -> Iterator[str]:
    seats, audit = policy.council.seats, coverage.read(workspace.home)
    gaps = {
        "The council has no seats.": not seats,
        "No seat is a devil's advocate.": seats and not any(seat.role for seat in seats),
        "No thesis is open, so no metric can close a failing strategy.": not open_theses,
        "There is no budget: set `[budget]`.": budget.cap(snapshot, policy) is None,
        "Nobody is notified: set `[notify]`.": not policy.notify.is_set,
        "No watch runs: `killgate watch`.": health_view(snapshot, 1).watch.state != "running",
        "Nothing outside would notice the watch dying: set `sre.heartbeat_url_env`.": (
            not policy.sre.heartbeat_url_env
        ),
        "The dead-man switch is off.": not policy.sre.dead_man.enabled,
        "Scheduled jobs were never audited: `killgate audit`.": audit.audited_at is None,
        f"A pause would miss {counted(len(audit.gaps), 'job')}: `killgate adopt`.": audit.gaps,
        "A pause was never drilled: `killgate drill`.": audit.drill is None,
        applied_policy.EDITS_WAITING: applied_policy.edits_are_waiting(
            workspace.home, workspace.applied(snapshot.reader)
        ),
    }
    return (text for text, applies in gaps.items() if applies)
