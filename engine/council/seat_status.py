"""How the seats stand between rounds: which are down, and which have benched themselves."""

from collections.abc import Sequence

from killgate.core.home import GLOBAL
from killgate.core.text import clipped
from killgate.engine.notify import alarms
from killgate.engine.policy.settings import Council
from killgate.engine.records.votes import Vote
from killgate.store.reader import Reader
from killgate.store.writer import Writer


def benched(reader: Reader, node: str) -> tuple[str, ...]:
    """The seats on a host that halted themselves, and are not asked until they are reinstated."""
    return reader.members(_benched_set(node))


def down(reader: Reader, node: str) -> tuple[str, ...]:
    """The seats whose last call or probe failed."""
    return reader.members(_down_set(node))


def is_up(reader: Reader, node: str, council: Council) -> bool:
    """Whether every seat of the council can vote: none is down or benched."""
    unable = (*down(reader, node), *benched(reader, node))
    return not unable or set(unable).isdisjoint(council.roster)


def note_reachability(tx: Writer, node: str, council: Council, problems: dict[str, str]) -> None:
    """Record which seats could be reached. `problems` has each seat's failure, or "" for none.

    However many rounds it halts, an outage is one incident, and so one message.
    """
    failures = []
    for seat, problem in problems.items():
        if problem:
            tx.include(_down_set(node), seat, GLOBAL)
            failures.append(f"{seat}: {clipped(problem, 300)}")
        else:
            mark_up(tx, node, seat)
    if failures:
        text = f"Actions halt while a seat is down. {'; '.join(failures)}"
        alarms.sound(tx, f"council:{node}", text)
    elif set(down(tx, node)).isdisjoint(council.roster):
        alarms.clear(tx, f"council:{node}")


def mark_up(tx: Writer, node: str, seat: str) -> None:
    """Record that a seat is no longer down. This alone does not end the alarm about it."""
    tx.exclude(_down_set(node), seat, GLOBAL)


def note_votes(tx: Writer, node: str, council: Council, votes: Sequence[Vote]) -> None:
    """Record what a round showed: which seats were reached, and which halted themselves."""
    asked = {seat.name for seat in council.askable}
    asked.difference_update(benched(tx, node))
    problems = {
        vote.seat: vote.problem if vote.fault == "unavailable" else ""
        for vote in votes
        if vote.seat in asked
    }
    if problems:
        note_reachability(tx, node, council, problems)
    for vote in votes:
        if vote.self_halt and vote.seat in council.roster:
            tx.include(_benched_set(node), vote.seat, GLOBAL)
            why = clipped(vote.reasoning, 500)
            text = f"{vote.seat} distrusts its own state, and is benched: {why}"
            alarms.sound(tx, f"benched:{node}:{vote.seat}", text, topic="self-halt")


def reinstate(tx: Writer, node: str, seat: str) -> None:
    """Put a benched seat back on the council, and clear its alarm."""
    tx.exclude(_benched_set(node), seat, GLOBAL)
    alarms.clear(tx, f"benched:{node}:{seat}")


def _benched_set(node: str) -> str:
    return f"benched:{node}"


def _down_set(node: str) -> str:
    return f"down:{node}"
