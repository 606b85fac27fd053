"""Puts back a pause flag that was deleted without a `resume`, and sounds an alarm about it."""

from killgate.engine.notify import alarms
from killgate.engine.records import holds, theses
from killgate.engine.records.holds import resume_command, revive_command
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import flags
from killgate.lever.flags import Hold
from killgate.store.reader import Reader
from killgate.store.writer import Writer


def restore_flags(tx: Writer, workspace: Workspace) -> list[str]:
    """Make the flags agree with the ledger, and return the scopes whose flag had vanished."""
    home = workspace.home
    prefix = f"vanished:{workspace.node}:"
    vanished = [hold for hold in holds.reconcile(tx, home).restored if not _is_new_kill(tx, hold)]
    scopes = list(dict.fromkeys(hold.scope for hold in vanished))
    killed = {hold.scope for hold in vanished if hold.kind == "kill"}
    for scope in scopes:
        command = revive_command(scope) if scope in killed else resume_command(scope)
        text = (
            f"The flag {home.flag(scope).name} vanished without a resume, and was put back. "
            f"To lift it, run: {command}"
        )
        alarms.sound(tx, prefix + scope, text, scope)
    for scope in alarms.names_under(tx, prefix):
        if not flags.is_set(home, scope):
            alarms.clear(tx, prefix + scope)
    return scopes


def _is_new_kill(reader: Reader, hold: Hold) -> bool:
    """Tell whether this is a kill whose flag is yet to be written. Kills are recorded first."""
    thesis = theses.current(reader, hold.scope)
    return bool(thesis and thesis.kill_hold == hold.id and thesis.unfiled)
