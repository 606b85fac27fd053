"""The lines around the page: the header, the tabs, the banners and the hints."""

import time
from collections.abc import Sequence

from killgate.engine.views.hosts import HostView
from killgate.engine.views.lever import HoldView
from killgate.engine.views.words import GLOBAL, counted, scope_words, span
from killgate.widgets.lever import holder
from killgate.widgets.scene import Scene
from killgate.widgets.text import (
    Row,
    Span,
    badge,
    first_that_fits,
    joined,
    quiet,
    row,
    spread,
    width_of,
    wrapped,
)

_MOST_BANNERS = 3


def header(scene: Scene, width: int) -> Row:
    lever, roomy = scene.view.lever, width >= 72
    if scene.travel:
        mode = badge("REPLAY", "accent", "replay")
    else:
        mode = badge("STALE", "bad") if scene.fault else Span("LIVE", "good")
    timed = roomy and not scene.travel  # the timeline tells replay's time
    right = joined(
        [
            badge("DEMO", "warn") if scene.demo else None,
            badge("READ-ONLY", "quiet") if scene.read_only else None,
            Span(f"scope:{scene.scope}", "accent", "scope") if scene.scope else None,
            mode,
            quiet(time.strftime("%H:%M", time.localtime(scene.now))) if timed else None,
        ],
        " ",
    )
    state = _state(lever.holds, scene.now, roomy) if lever else [badge("? FLAGS UNKNOWN", "bad")]
    hosts = _hosts(scene.view.hosts)
    state = row(state[:1], "  " * bool(hosts), hosts, state[1:])
    if scene.travel and lever and not lever.holds:
        state[0] = quiet("● was not paused")
    name = [Span(" killgate", "accent bold")]
    named = row(name, quiet(f" {scene.host[:16]}"))
    # The name gives way before the state does.
    lead = first_that_fits(width - width_of(right) - width_of(state[:3]) - 5, named, name, [])
    return spread(row(lead, "  " if lead else " ", state), row(right, " "), width)


def tabs(scene: Scene, pages: Sequence[tuple[str, str]], current: str, width: int) -> Row:
    def drawn(*, named: bool) -> Row:
        spans = []
        for name, title in pages:
            key, waits = scene.keys.get(name, ""), name == "inbox" and bool(scene.present.pending)
            if name == current:
                spans.append(Span(f" {key} {title} ", "accent bold band", name))
            else:
                words = f" {title}" * (named or waits)
                spans.append(Span(f" {key}", "warn bold" if waits else "accent", name))
                spans.append(Span(f"{words} ", "warn" if waits else "quiet", name))
        return spans

    return first_that_fits(width, drawn(named=True), drawn(named=False))


def banners(scene: Scene, width: int) -> list[Row]:
    """They last as long as their cause. The gravest are first."""
    present, now = scene.present, scene.clock
    found: list[tuple[Span, str, Row]] = []
    if scene.fault:
        age = f"Data is {span(now - scene.read_at)} old. " if scene.read_at else ""
        found.append((badge("LEDGER UNREADABLE", "bad"), age, scene.offer("pause", "still pauses")))
    if scene.travel and (text := _meanwhile(scene)):
        found.append((badge("NOW", "warn"), text, scene.offer("replay", "go live")))
    more = scene.offer("health", "details")
    found += [(badge("ALARM", "bad", "health"), text, more) for text in present.alarms]
    if present.outbox and (warning := present.outbox.warning(now)):
        found.append((badge("OUTBOX", "bad", "health"), warning, more))
    if present.edits_waiting:
        text = "killgate.toml changed; not in force until `killgate apply`"
        found.append((badge("EDITS WAITING", "warn"), text, []))
    watch = present.watch
    if watch and (watch.state != "running" or watch.problem) and not scene.travel:
        gone = watch.state in ("stopped", "never")
        offer = scene.offer("start_watch", "start it") if gone else more
        found.append((badge("NO WATCH" if gone else "WATCH", "warn"), watch.text(now), offer))
    found += [(badge("CONSOLE", "warn"), text, []) for text in scene.notices]
    if len(found) > _MOST_BANNERS:
        rest = found[_MOST_BANNERS - 1 :]
        labels = ", ".join(dict.fromkeys(label.text.strip().lower() for label, _, _ in rest))
        found[_MOST_BANNERS - 1 :] = [(badge(f"{len(rest)} MORE", "warn", "health"), labels, more)]
    rows = [
        spread(row(" ", label, Span(f" {text}", label.ink.split()[0])), row(offer, " "), width)
        for label, text, offer in found
    ]
    if scene.fault:  # its cause and its remedy must not be cut off
        rows[1:1] = wrapped(scene.fault[:1000], width - 1, "bad", " ")[:_MOST_BANNERS]
    return rows


def hints(offers: Sequence[Row], last: Sequence[Row], width: int) -> Row:
    """As many as fit, and always the `last`."""
    choices = (joined([*offers[:count], *last], "  ") for count in range(len(offers), -1, -1))
    return row(" ", next((one for one in choices if width_of(one) < width), joined(last, "  ")))


def _meanwhile(scene: Scene) -> str:
    """In replay, what the header and the banners would say of the present."""
    present, then = scene.present, scene.view.lever
    held = ", ".join(dict.fromkeys(scope_words(hold.scope) for hold in present.holds))
    parts = (
        f"PAUSED {held}" if held else "not paused" * bool(then and then.holds),
        f"{counted(len(present.pending), 'escalation')} waiting" * bool(present.pending),
        present.watch.text(scene.clock)
        if present.watch and present.watch.state != "running"
        else "",
    )
    return " · ".join(filter(None, parts))


def _state(holds: Sequence[HoldView], now: float, roomy: bool) -> Row:
    if not holds:
        return [Span("● not paused", "good", "lever")]
    hold = min(holds, key=lambda one: (one.scope != GLOBAL, one.kind != "kill", one.since))
    killed = hold.kind == "kill"
    words = f"■ {'KILLED' if killed else 'PAUSED'}" + f" {hold.scope}" * (hold.scope != GLOBAL)
    others = {one.scope: one.kind for one in holds if one.scope != hold.scope}
    also = (f"{scope}{' KILLED' * (kind == 'kill')}" for scope, kind in others.items())
    return row(
        badge(words, "bad" if killed else "warn", "lever"),
        Span(f" (also {', '.join(also)})", "warn bold") if others else None,
        Span(" FLAG GONE", "bad bold") if any(one.flag_gone for one in holds) else None,
        Span(f" {span(now - hold.since)}" + f" {holder(hold)}" * roomy, "warn"),
        f' "{hold.reason}"' if hold.reason else None,
    )


def _hosts(hosts: Sequence[HostView]) -> Row:
    if not hosts:
        return []
    paused = any(host.confirmed_pause is not None for host in hosts)
    well = sum(bool(host.confirmed_pause if paused else host.in_contact) for host in hosts)
    text = f"{well}/{len(hosts)} hosts {'confirm' if paused else 'heard'}"
    return [Span(text, "quiet" if well == len(hosts) else "bad bold", "health")]
