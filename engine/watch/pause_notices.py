"""Tell the operator of a pause that a script has set, and remind them while it lasts."""

from killgate.core.durations import seconds
from killgate.core.text import span
from killgate.engine.notify import outbox
from killgate.engine.records import holds
from killgate.engine.records.notices import Reminded
from killgate.engine.workspace.workspace import Workspace
from killgate.lever.flags import Hold
from killgate.store.writer import Writer


def post_due(workspace: Workspace) -> None:
    """Post one notice for each scope that a script has paused, however often it did so."""
    with workspace.write() as tx:
        by_scope: dict[str, list[Hold]] = {}
        for hold in holds.recorded(tx):
            pause = holds.standing_pause(tx, hold)
            # A flag that was made by hand may be a script's too.
            if pause and (pause.by_script or hold.by_hand):
                by_scope.setdefault(hold.scope, []).append(hold)
        if by_scope and outbox.is_wanted(tx):
            every = seconds(workspace.policy(tx).sre.remind_every)
            for held in by_scope.values():
                _post(tx, min(held, key=lambda hold: (hold.when, hold.id)), every)


def _post(tx: Writer, first: Hold, every: float) -> None:
    key = f"reminded:pause:{first.scope}"
    last = tx.last(key)
    is_reminder = last is not None and last.read(Reminded).id == first.id
    if last and is_reminder and abs(tx.now - last.at) < every:
        return
    if is_reminder:
        opening = f"After {span(tx.now - first.when)}, a pause still stands"
    else:
        opening = "A flag file has appeared" if first.by_hand else "A script has set a pause"
    text = f"{opening}: {holds.why_paused([first]).rstrip('.')}."
    tx.append(Reminded(first.id), first.scope, key=key, actor="killgate")
    lift = f"To lift it, run: {holds.resume_command(first.scope)}"
    outbox.post(tx, "paused", f"{text} {lift}", first.scope)
