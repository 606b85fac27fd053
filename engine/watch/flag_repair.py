from killgate.engine.notify import alarms
from killgate.engine.records import holds, theses
from killgate.engine.records.holds import resume_command, revive_command
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import flags
from killgate.lever.flags import Hold
from killgate.store.reader import Reader
from killgate.store.writer import Writer


def restore_flags(tx: Writer, workspace: Workspace) -> list[str]:
    """Make flags and ledger agree. Returns the scopes whose flag had to be put back."""
    prefix = f"vanished:{workspace.node}:"
    gone = [
        hold for hold in holds.reconcile(tx, workspace.home).restored if not _is_new_kill(tx, hold)
    ]
    vanished = list(dict.fromkeys(hold.scope for hold in gone))
    for scope in vanished:
        killed = any((hold.scope, hold.kind) == (scope, "kill") for hold in gone)
        lifting = revive_command(scope) if killed else resume_command(scope)
        text = f"The flag {workspace.home.flag(scope).name} vanished without a resume, and was put back."
        alarms.sound(tx, prefix + scope, f"{text} To lift it, run: {lifting}", scope)
    for scope in alarms.named(tx, prefix):
        if not flags.is_set(workspace.home, scope):
            alarms.clear(tx, prefix + scope)
    return vanished


def _is_new_kill(reader: Reader, hold: Hold) -> bool:
    """A kill is recorded before its flag is written, so for a moment it has none."""
    thesis = theses.current(reader, hold.scope)
    return bool(thesis and thesis.kill_hold == hold.id and thesis.unfiled)
