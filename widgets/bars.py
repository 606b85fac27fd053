"""The lines above the page: the header and the banners."""

import textwrap
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from textual.content import Content
from textual.widgets import Static

from killgate.core.text import ago
from killgate.engine.views.hosts import HostView
from killgate.engine.views.words import GLOBAL, counted, scope_words, span
from killgate.widgets.lever import holder
from killgate.widgets.page import NARROW
from killgate.widgets.state import ScreenState
from killgate.widgets.text import (
    BLANK,
    badge,
    clickable,
    first_that_fits,
    joined,
    paragraph,
    quiet,
    row,
    spread,
    styled,
)

_MOST_BANNERS = 3


class Bar(Static):
    """A few lines across the screen. It takes no room while it has none."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id, markup=False)
        self.auto_links = False
        self.line_count = 0
        self._shown = BLANK

    def show(self, lines: Sequence[Content]) -> None:
        """Replace the lines. Nothing is repainted if they are the same."""
        if len(lines) != self.line_count:
            self.styles.height = self.line_count = len(lines)
        content = Content("\n").join(lines)
        if not content.is_same(self._shown):
            self._shown = content
            self.update(content, layout=False)


class _Banner(NamedTuple):
    label: str
    colour: str
    text: str
    hint: Content = BLANK


def caption(state: ScreenState, width: int) -> list[Content]:
    """The demo's caption. It takes three lines at least, so that the page beneath stays still."""
    if state.caption is None:
        return []
    title, hint = badge(state.caption.title, "accent"), quiet(f"{state.caption.hint} ")
    lines = textwrap.wrap(state.caption.text, max(1, width - 2))
    rows = [styled(f" {line}".ljust(width), "text bold band") for line in (*lines, "")]
    return [spread(title, hint, width), *rows[: max(2, len(lines))]]


def header(state: ScreenState, width: int) -> Content:
    """Whether anything is paused, and whether the screen shows the present."""
    if state.replay:
        mode = clickable(badge("REPLAY", "accent"), "replay")
    else:
        mode = badge("STALE", "bad") if state.fault else styled("LIVE", "good")
    has_clock = width >= NARROW and not state.replay  # in replay, the timeline shows the time
    is_shadowed = state.view.shadows or state.present.is_shadowed
    right = joined(
        [
            clickable(badge("SHADOW", "warn"), "agents") if is_shadowed else None,
            badge("DEMO", "warn") if state.demo else None,
            badge("READ-ONLY", "quiet") if state.read_only else None,
            clickable(styled(f"scope:{state.scope}", "accent"), "scope") if state.scope else None,
            mode,
            quiet(time.strftime("%H:%M", time.localtime(state.now))) if has_clock else None,
        ],
        " ",
    )
    paused, details = _pause_status(state, with_holder=width >= NARROW)
    status = joined([clickable(paused, "lever"), _hosts(state.view.hosts)], "  ")
    name = styled(" killgate", "accent bold")
    room = width - right.cell_length - status.cell_length - 5
    lead = first_that_fits(room, row(name, quiet(f" {state.host[:16]}")), name, BLANK)
    return spread(row(lead, "  " if lead else " ", status, details), row(right, " "), width)


def banners(state: ScreenState, width: int) -> list[Content]:
    """A line for each thing that is wrong, for as long as it is. The gravest come first."""
    found = list(_banners(state))
    if len(found) > _MOST_BANNERS:
        found, rest = found[: _MOST_BANNERS - 1], found[_MOST_BANNERS - 1 :]
        labels = ", ".join(dict.fromkeys(banner.label.lower() for banner in rest))
        found.append(_Banner(f"{len(rest)} MORE", "warn", labels, state.hint("health", "details")))
    rows = []
    for label, colour, text, hint in found:
        message = row(" ", badge(label, colour), styled(f" {text}", colour))
        rows.append(spread(message, row(hint, " "), width))
    if state.fault:  # on lines of its own, so that the cause and the remedy are not cut off
        lines = paragraph(state.fault[:1000], "bad").wrap(width - 1)
        rows[1:1] = [line.pad_left(1) for line in lines[:_MOST_BANNERS]]
    return rows


def _banners(state: ScreenState) -> Iterator[_Banner]:
    present, now, details = state.present, state.clock, state.hint("health", "details")
    if state.fault:
        age = f"Data is {span(now - state.read_at)} old. " if state.read_at else ""
        yield _Banner("LEDGER UNREADABLE", "bad", age, state.hint("pause", "still pauses"))
    if state.replay and (meanwhile := _present_in_brief(state)):
        yield _Banner("NOW", "warn", meanwhile, state.hint("replay", "go live"))
    for alarm in present.alarms:
        yield _Banner("ALARM", "bad", alarm, details)
    if present.outbox and (warning := present.outbox.warning(now)):
        yield _Banner("NOT SENT", "bad", warning, details)
    if state.unrecorded:
        yield _Banner("CALLS NOT SHOWN", "warn", state.unrecorded)
    if present.edits_waiting:
        text = "killgate.toml changed; not in force until `killgate apply`"
        yield _Banner("EDITS WAITING", "warn", text)
    is_optional = state.view.health is not None and state.view.health.is_watch_optional
    watch = None if state.replay or is_optional else present.watch
    if watch and watch.state in ("stopped", "never"):
        text = "nothing checks health or reminds you of questions"
        if watch.last_ran:
            text = f"health checks and reminders stopped {ago(now - watch.last_ran)}"
        yield _Banner("NO WATCH", "warn", text, state.hint("start_watch", "start it"))
    elif watch and (watch.state != "running" or watch.problem):
        yield _Banner("WATCH", "warn", watch.text(now), details)
    for notice in state.notices:
        yield _Banner("CONSOLE", "warn", notice)


def _present_in_brief(state: ScreenState) -> str:
    """In replay, what the header and the banners would say of the present."""
    present, past, parts = state.present, state.view.lever, []
    if present.holds:
        scopes = dict.fromkeys(scope_words(hold.scope) for hold in present.holds)
        parts.append(f"PAUSED {', '.join(scopes)}")
    elif past and past.holds:
        parts.append("not paused")
    if present.is_shadowed != bool(state.view.shadows):
        parts.append("shadow mode is on" if present.is_shadowed else "shadow mode is over")
    if present.pending:
        parts.append(f"{counted(len(present.pending), 'question')} waiting")
    if present.watch and present.watch.state not in ("running", "never"):
        parts.append(present.watch.text(state.clock))
    return " · ".join(parts)


def _pause_status(state: ScreenState, *, with_holder: bool) -> tuple[Content, Content]:
    """A word that must always be in sight, and details that may be cut."""
    if state.view.lever is None:
        return badge("? FLAGS UNKNOWN", "bad"), BLANK
    holds = state.view.lever.holds
    if not holds:
        return quiet("● was not paused") if state.replay else styled("● not paused", "good"), BLANK
    hold = min(holds, key=lambda one: (one.scope != GLOBAL, one.kind != "kill", one.since))
    scope = "" if hold.scope == GLOBAL else f" {_held(hold.scope)}"
    killed = hold.kind == "kill"
    others = {_held(one.scope): one.kind for one in holds if one.scope != hold.scope}
    also = ", ".join(f"{name} KILLED" if kind == "kill" else name for name, kind in others.items())
    status = row(
        badge(f"■ KILLED{scope}", "bad") if killed else badge(f"■ PAUSED{scope}", "warn"),
        styled(f" (also {also})", "warn bold") if also else None,
        styled(" FLAG GONE", "bad bold") if any(one.flag_gone for one in holds) else None,
    )
    details = row(
        styled(f" {span(state.now - hold.since)}", "warn"),
        styled(f" {holder(hold)}", "warn") if with_holder else None,
        f' "{hold.reason}"' if hold.reason else None,
    )
    return status, details


def _held(scope: str) -> str:
    return scope_words(scope).removeprefix("scope ") if scope != GLOBAL else scope


def _hosts(hosts: Sequence[HostView]) -> Content:
    if not hosts:
        return BLANK
    paused = any(host.confirmed_pause is not None for host in hosts)
    well = sum(bool(host.confirmed_pause if paused else host.in_contact) for host in hosts)
    text = f"{well}/{len(hosts)} hosts {'confirm' if paused else 'heard'}"
    return clickable(styled(text, "quiet" if well == len(hosts) else "bad bold"), "health")
