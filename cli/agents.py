"""`agents`: who is calling, from where, doing what, and at what cost."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence

from killgate.cli import output, shadow_notice
from killgate.core import agent_names
from killgate.core.durations import DAY
from killgate.core.home import Home
from killgate.core.text import ago, counted, one_line
from killgate.engine.records import holds
from killgate.engine.service.governed import Governed
from killgate.engine.views import snapshots
from killgate.engine.views.agents import AgentView, agent_views, shadow_views

_HEADER = ("Agent", "State", "Calls", "Stopped", "Cost", "Last call", "Folder", "Doing")
_LONGEST_DOING = 48
_LONGEST_FOLDER = 24
_ALWAYS_LISTED = 20


def agents_arguments(parser: ArgumentParser) -> None:
    """Add the options of `agents`."""
    parser.add_argument(
        "--all", action="store_true", help="also those that have been idle for over a day"
    )
    parser.add_argument("--scope", metavar="S", help="only this scope")


def agents(args: Namespace) -> int:
    """List the agents, with those that need a person first."""
    home = Home.find(args.home)
    with Governed(home) as service:
        service.estimate_costs()
    with snapshots.with_calls(home, output.warn) as snapshot:
        views, shadows = agent_views(snapshot, args.scope), shadow_views(snapshot)
    if args.json:
        output.emit({"agents": views, **shadow_notice.fields(shadows)})
        return output.YES
    shadow_notice.show(shadows, snapshot.now)
    if not views:
        output.say("No agent has made a call yet. To connect one: killgate hook all --install")
        return output.YES
    listed = [
        view
        for place, view in enumerate(views)
        if args.all or place < _ALWAYS_LISTED or not _is_long_idle(view, snapshot.now)
    ]
    output.say(*_table([_HEADER, *(_row(view, snapshot.now) for view in listed)]))
    if notes := list(_notes(listed, len(views) - len(listed))):
        output.say("", *notes)
    return output.YES


def _table(rows: list[Sequence[str]]) -> list[str]:
    """If the terminal is too narrow, what each agent is doing goes on a line of its own."""
    lines = output.table(rows)
    if output.cut_to_terminal(lines) == lines:
        return lines
    header, *others = output.table(row[:-1] for row in rows)
    lines = [header]
    for line, row in zip(others, rows[1:], strict=True):
        lines += [line, f"  {row[-1]}"] if row[-1] else [line]
    return output.cut_to_terminal(lines)


def _is_long_idle(view: AgentView, now: float) -> bool:
    return view.state == "idle" and now - (view.last_call or 0) > DAY


def _row(view: AgentView, now: float) -> Sequence[str]:
    return (
        view.name,
        view.state.upper() if view.state in ("paused", "waiting") else view.state,
        f"{view.calls:,}",
        f"{view.stopped:,}",
        view.cost_text,
        "never" if view.last_call is None else ago(now - view.last_call),
        _short_folder(view.folder),
        one_line(view.doing, _LONGEST_DOING),
    )


def _short_folder(folder: str) -> str:
    """Shorten a path from its start, since the end says more."""
    folder = output.with_tilde(folder)
    return folder if len(folder) <= _LONGEST_FOLDER else "…" + folder[1 - _LONGEST_FOLDER :]


def _notes(views: list[AgentView], unlisted: int) -> Iterator[str]:
    for view in views:
        if view.paused_by and agent_names.agent_of(view.paused_by):
            why = f": {view.why}" if view.why else ""
            yield f"{view.name} is paused{why}. To go on: {holds.resume_command(view.paused_by)}"
        elif view.state == "waiting":
            yield f"{view.name} waits for you: killgate inbox {view.escalation}"
    if any(view.cost_is_estimate for view in views):
        yield "A cost with ~ is an estimate, and does not count against the budget."
    if unlisted:
        yield f"{counted(unlisted, 'more agent')} made no call in the last day: --all lists them."
