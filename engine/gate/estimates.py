"""Estimate what coding agents spend on their models, from their transcripts.

It is shown and not counted against the budget, since a subscriber does not pay it. The hook only
notes where a transcript is. It is read here, from where the agent's last record left off.
"""

import os
from contextlib import suppress
from decimal import Decimal

from killgate.core import agent_names
from killgate.core.durations import DAY
from killgate.core.text import one_line
from killgate.engine.parsing import transcripts
from killgate.engine.records import calls
from killgate.engine.records.calls import Bookmark, Spend
from killgate.engine.workspace.workspace import Workspace
from killgate.rules import runaways

_FORGOTTEN_AFTER = 14 * DAY


def update(workspace: Workspace) -> None:
    """Record what each hooked agent has spent since its last estimate."""
    _drop_unreported(workspace)
    notes = list((workspace.home.path / runaways.FOLDER).glob("*.transcript"))
    if notes:
        workspace.record_calls()
    for note in notes:
        with suppress(OSError, ValueError):  # the agent may delete its transcript at any time
            path = os.fsdecode(note.read_bytes())
            is_there = os.path.isfile(path)
            if is_there and agent_names.is_name(note.stem):
                _update_agent(workspace, note.stem, path)
            if workspace.clock() - os.path.getmtime(path if is_there else note) > _FORGOTTEN_AFTER:
                note.unlink()  # the agent's next call would note it again


def _drop_unreported(workspace: Workspace) -> None:
    """Delete the ids that the hook kept for reports that never came, as when an agent crashed."""
    for note in (workspace.home.path / runaways.FOLDER).glob("*.call"):
        with suppress(OSError):
            if workspace.clock() - note.stat().st_mtime > DAY:
                note.unlink()


def _update_agent(workspace: Workspace, agent: str, path: str) -> None:
    reader, key = workspace.read(), calls.spend_key(agent)
    before, totals = reader.newest(key, Spend), calls.agent(reader, agent)
    mark = (before and before.bookmark) or Bookmark()
    if totals is None or os.path.getsize(path) <= mark.offset or (before and not before.estimated):
        return
    replies, offset, model = transcripts.replies(path, mark.offset, mark.model)
    costs = {reply: cost for reply in replies if (cost := _cost(reply)) is not None}
    if not costs:
        return
    usd = sum(costs.values(), Decimal(0))
    if any(reply.id == mark.reply for reply in costs):  # it was still being written last time
        usd = max(usd - mark.reply_usd, Decimal(0))
    last = next(reversed(costs))
    spent = Spend(
        usd=usd,
        total_usd=usd + (before.total_usd if before else 0),
        agent=agent,
        model=one_line(last.model, 100),
        estimated=True,
        bookmark=Bookmark(offset, model[:100], last.id[:100], costs[last]),
    )
    with workspace.write() as tx:
        if tx.newest(key, Spend) == before:  # or else another process has read the same lines
            tx.append(spent, totals.scope, key=key, actor="killgate")


def _cost(reply: transcripts.ReplyUsage) -> Decimal | None:
    from killgate.engine.council.list_prices import Usage, calc_price

    usage = Usage(
        input_tokens=reply.tokens_in,
        output_tokens=reply.tokens_out,
        cache_read_tokens=reply.cache_read,
        cache_write_tokens=reply.cache_write,
    )
    try:
        return calc_price(usage, reply.model).total_price
    except (LookupError, ValueError):
        return None
