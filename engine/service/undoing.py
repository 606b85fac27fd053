"""The service for saves: list them, and put one back for a caller who may."""

from contextlib import suppress

from killgate.core import agent_names
from killgate.core.errors import KillgateError
from killgate.core.home import FLEET, Home
from killgate.engine.records.undoing import Undo
from killgate.engine.service.base import Service
from killgate.engine.workspace.workspace import FAULTS
from killgate.lever import flags
from killgate.lever.authority import Caller
from killgate.rules import undo_limits
from killgate.rules.saves import restoring, storage
from killgate.rules.saves.restoring import Restored
from killgate.rules.saves.storage import Save

__all__ = ["Caller", "Restored", "Save", "Undoer"]


class Undoer(Service):
    """Undoes saves: any for the operator, and for an agent its own, unless it is paused."""

    def __init__(self, home: Home, caller: Caller) -> None:
        super().__init__(home)
        self._caller = caller
        self.unrecorded = ""  # why the last undo is not on the ledger, if it is not

    def saves(self, *, every_edit: bool = False) -> list[Save]:
        """The saves, newest first. Of an agent's edits to one file, only the newest is usual."""
        return storage.listed(self.home.path, every_edit=every_edit)

    def find(self, save_id: str) -> Save:
        """One save, or SaveError if it is gone."""
        return storage.find(self.home.path, save_id)

    def undo(self, save_id: str) -> Restored:
        """Put a save back, after saving what that would overwrite. It works with no ledger."""
        save = self.find(save_id)
        is_operator = self._caller.is_operator
        if not is_operator:
            self._require_allowed(save)
        restored = restoring.restore(self.home.path, save_id, "" if is_operator else save.agent)
        undo_limits.drop_claim(save)
        undo = Undo(
            save=save.id,
            agent=save.agent,
            text=save.command.encode(errors="replace").decode(),
            folder=save.project.encode(errors="replace").decode(),
            by_operator=is_operator,
            overwritten=restored.overwritten or "",
        )
        self.unrecorded = ""
        try:
            self._workspace.record_calls()
            with self._workspace.write() as tx:
                tx.append(undo, FLEET)
        except FAULTS as error:
            self.unrecorded = str(error)
        return restored

    def _require_allowed(self, save: Save) -> None:
        why = self._objection(save)
        if why and not self._caller.confirms("undo", save.command):
            raise KillgateError(
                f"`undo` is refused: {why}. Run it in a terminal of your own, or put the "
                "operator's token in KILLGATE_TOKEN."
            )

    def _objection(self, save: Save) -> str:
        """Why only the operator may undo the save, if that is so."""
        held = flags.holds_over(self.home, FLEET)
        with suppress(KillgateError):  # the operator's own saves have no agent
            held += flags.holds_on(self.home, agent_names.flag_scope(save.agent))
        if held:
            return "during a pause it is for the operator"
        is_agent = self._caller.credential == "governed" or undo_limits.is_under_coding_agent()
        if is_agent and not undo_limits.is_claimed(save):
            return "an agent may undo only its own saves, with a command that its hook sees"
        return ""
