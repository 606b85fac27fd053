"""The watch's and the outbox's records, each as one line."""

from collections.abc import Callable
from typing import Literal

from killgate.engine.notify.outbox import Delivery
from killgate.engine.sre.records import Fix, Health, Repair, Watching
from killgate.engine.views.signals import short_text
from killgate.lever.text import span
from killgate.store.record import Record

Said = tuple[Literal["plain", "quiet", "good", "warn", "bad"], str]
BOOKKEEPING = frozenset(
    {"attempts", "mended", "unlogged", "overspent", "operator_seen"}
    | {"gaps", "collecting", "sending", "reminded"}
)
_AFTER = {"ok": ", and it helped", "breach": ", and it did not help", "unknown": ", unconfirmed"}


def result_of(ended: Repair) -> str:
    effect = _AFTER.get(str(ended.after), "") if ended.result == "done" else ""
    return f"{ended.result.replace('_', ' ')}{effect}: {ended.detail}".removesuffix(": ")


def _health(record: Record) -> Said:
    signals = record.read(Health).signals
    if bad := [f"{n} {short_text(n, one)}" for n, one in signals.items() if one.state == "breach"]:
        return "bad", f"breach: {', '.join(bad)}"
    states = [one.state for one in signals.values()]
    return "quiet", ", ".join(f"{states.count(state)} {state}" for state in sorted(set(states)))


def _fix(record: Record) -> Said:
    fix = record.read(Fix)
    return "warn", f"{fix.type}, for {fix.trigger}"


def _repair(record: Record) -> Said:
    ended = record.read(Repair)
    return "good" if ended.after == "ok" else "warn", f"{ended.type} {result_of(ended)}"


def _watch(record: Record) -> Said:
    watching = record.read(Watching)
    if watching.event != "gap":
        return "plain", watching.event
    if watching.seconds < 0:
        return "warn", f"the clock went back {span(-watching.seconds)}"
    return "warn", f"slept for {span(watching.seconds)}, or the clock jumped"


def _delivery(record: Record) -> Said:
    sent = record.read(Delivery)
    if sent.ok:
        return "quiet", f"notice {sent.notice} sent by {sent.target}"
    return "bad", f"notice {sent.notice} NOT sent by {sent.target}: {sent.receipt}"


TELLERS: dict[str, Callable[[Record], Said]] = {
    Health.kind: _health,
    Fix.kind: _fix,
    Repair.kind: _repair,
    Watching.kind: _watch,
    Delivery.kind: _delivery,
}
