"""How the seats stand between rounds: which are down, and which have benched themselves."""

from collections.abc import Sequence

from killgate.core.home import GLOBAL
from killgate.engine.notify import alarms
from killgate.engine.policy.settings import Council
from killgate.engine.records.votes import Vote
from killgate.store.reader import Reader
from killgate.store.writer import Writer


def benched(reader: Reader, node: str) -> tuple[str, ...]:
    return reader.members(f"benched:{node}")


def down(reader: Reader, node: str) -> tuple[str, ...]:
    """The seats whose last call or probe failed."""
    return reader.members(f"down:{node}")


def is_up(reader: Reader, node: str, council: Council) -> bool:
    out = (*down(reader, node), *benched(reader, node))
    return not out or set(out).isdisjoint(council.roster)


def note_reach(tx: Writer, node: str, council: Council, problems: dict[str, str]) -> None:
    """Record calls or probes: by seat, why it failed, or "" if it did not.

    However many rounds it halts, an outage is one incident, and so one message.
    """
    for seat, problem in problems.items():
        (tx.include if problem else tx.exclude)(f"down:{node}", seat, GLOBAL)
    if failed := [f"{seat}: {problem[:300]}" for seat, problem in problems.items() if problem]:
        alarms.sound(
            tx, f"council:{node}", f"Actions halt while a seat is down. {'; '.join(failed)}"
        )
    elif set(down(tx, node)).isdisjoint(council.roster):
        alarms.clear(tx, f"council:{node}")


def note_votes(tx: Writer, node: str, council: Council, votes: Sequence[Vote]) -> None:
    called = {seat.name for seat in council.seats if seat.provider != "external"}
    called.difference_update(benched(tx, node))
    problems = {
        vote.seat: vote.problem if vote.fault == "unavailable" else ""
        for vote in votes
        if vote.seat in called
    }
    if problems:
        note_reach(tx, node, council, problems)
    for vote in votes:
        if vote.self_halt and vote.seat in council.roster:
            tx.include(f"benched:{node}", vote.seat, GLOBAL)
            text = f"{vote.seat} distrusts its own state, and is benched: {vote.reasoning[:500]}"
            alarms.sound(tx, f"benched:{node}:{vote.seat}", text, topic="self-halt")


def reinstate(tx: Writer, node: str, seat: str) -> None:
    tx.exclude(f"benched:{node}", seat, GLOBAL)
    alarms.clear(tx, f"benched:{node}:{seat}")
