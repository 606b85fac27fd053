"""Takes what comes back from a phone: checks it, acts on it once, and says what came of it."""

from collections.abc import Callable
from contextlib import suppress

from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL
from killgate.core.text import counted, one_line
from killgate.engine.escalations import answering
from killgate.engine.escalations.answering import OperatorReply
from killgate.engine.notify import alarms, buttons
from killgate.engine.notify.phone import Phone, Press
from killgate.engine.records import escalations, notices
from killgate.engine.records.escalation_text import escalation_view, pause_warning
from killgate.engine.records.escalations import Escalation
from killgate.engine.records.notices import Pressed
from killgate.engine.workspace import pausing
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.lever import authority, switch
from killgate.lever.authority import Caller
from killgate.lever.flags import Hold
from killgate.store.writer import Writer

_CALLER = Caller("phone")
_PAUSED = "Everything is paused. Only `killgate resume`, in a terminal, lifts that."
_NOT_OURS = "Nothing was done: that button is not for any question as it now stands."
_HELP = "Nothing was done. Press a button, reply to a question to deny it, or send /status."
_MOST_IN_STATUS = 10


class PhoneAnswers:
    """Deals with the presses of one phone. Each is recorded, so no host takes it a second time."""

    def __init__(self, workspace: Workspace, phone: Phone) -> None:
        self.phone = phone
        self._workspace = workspace
        self._actor = f"phone ({phone.name})"
        self._paused_for: set[str] = set()  # presses that paused while the ledger was out of reach

    def collect(self, timeout: float, is_wanted: Callable[[], bool] = lambda: True) -> list[Press]:
        """Wait for presses, and take them. If that fails, the next call gets them again."""
        presses = self.phone.receive(timeout)
        if not is_wanted():  # the phone was taken out of the policy during the wait
            return []
        # A pause goes first, so that an approval which waited beside it starts nothing.
        for press in sorted(presses, key=lambda press: not self._is_pause(press)):
            if result := self._take(press):
                masked = self._workspace.masker(self._workspace.read())(result)
                self._reply(press, masked)
        self.phone.acknowledge()
        return presses

    def _reply(self, press: Press, text: str) -> None:
        with suppress(KillgateError):  # what was done stands, and is on the ledger
            self.phone.reply(press, text)

    def _is_pause(self, press: Press) -> bool:
        is_operators = press.sender == self.phone.user
        claims_to = buttons.meaning(press.data).verb == "pause"
        return is_operators and claims_to and buttons.is_genuine(self.phone.key, press.data)

    def _take(self, press: Press) -> str:
        """Returns what to tell the phone, or "" if the press was taken before."""
        if press.sender != self.phone.user:  # not recorded, or any stranger could fill the ledger
            return "Nothing was done: only the operator's account can answer."
        if self._is_pause(press):
            return self._pause(press)
        workspace = self._workspace
        if workspace.read().last(self._key(press)):
            return ""
        with workspace.write() as tx:
            if tx.last(self._key(press)):
                return ""
            result, answered = self._act(tx, press)
            self._record(tx, press, result)
        if answered and answered.asked.topic == "thesis":
            from killgate.engine.thesis import lifecycle

            lifecycle.advance(workspace, answered.scope)
        return result

    def _pause(self, press: Press) -> str:
        try:
            with self._workspace.write() as tx:
                if tx.last(self._key(press)):
                    return ""
                self._record(tx, press, _PAUSED)
        except FAULTS:  # stopping needs no ledger
            if self._set_flag(press):
                self._reply(press, _PAUSED)
            raise
        return _PAUSED if self._set_flag(press) else ""

    def _set_flag(self, press: Press) -> bool:
        if press.id in self._paused_for:
            return False
        workspace = self._workspace
        hold = Hold.new(GLOBAL, "the Pause button", when=workspace.clock())
        switch.pause(workspace.home, hold._replace(who=self._actor))
        self._paused_for.add(press.id)
        pausing.record_spooled(workspace.home)
        return True

    def _act(self, tx: Writer, press: Press) -> tuple[str, Escalation | None]:
        """Returns the result in words, and the escalation if one was answered."""
        verb, subject = buttons.meaning(press.data)
        if press.data == buttons.STATUS and press.sender is not None:
            return self._status(tx), None
        if verb == "test" and buttons.is_genuine(self.phone.key, press.data, subject):
            return "Your phone works.", None
        if verb not in ("approve", "deny"):
            return _NOT_OURS if press.data else _HELP, None
        snapshot = self._workspace.snapshot(tx)
        question = escalations.load(snapshot, subject) if subject.isalnum() else None
        if question is None or not buttons.is_genuine(self.phone.key, press.data, question):
            return _NOT_OURS, None
        is_open = question.status == "pending"
        if verb == "approve" and is_open and answering.is_outdated(self._workspace, tx, question):
            return f"Nothing was done: the policy for {question.id} has changed since.", None
        _CALLER.require(verb)
        reply = (
            OperatorReply("approve")
            if verb == "approve"
            else OperatorReply("deny", note=press.note)
        )
        after, too_late = answering.answer_one(self._workspace, tx, subject, reply, self._actor)
        if too_late:
            return too_late, None
        authority.note_operator(self._workspace.home)
        warning = pause_warning(after, (hold.scope for hold in snapshot.holds()))
        return f"{escalation_view(after).outcome(tx.now)} {warning}".strip(), after

    def _status(self, tx: Writer) -> str:
        snapshot = self._workspace.snapshot(tx)
        lines = [f"PAUSED ({hold.scope}): {hold.why}" for hold in snapshot.holds()]
        lines = lines[:_MOST_IN_STATUS] or ["Nothing is paused."]
        lines += [f"ALARM: {alarm.text}" for alarm in alarms.sounding(tx)[:_MOST_IN_STATUS]]
        pending = escalations.pending(snapshot)
        lines.append(f"Waiting for you: {counted(len(pending), 'question')}.")
        for view in map(escalation_view, pending[:_MOST_IN_STATUS]):
            lines.append(f"{view.id} ({view.timing(tx.now)}): {view.summary}")
        return "\n".join(one_line(line, 120) for line in lines)

    def _record(self, tx: Writer, press: Press, result: str) -> None:
        tx.append(Pressed(result), GLOBAL, key=self._key(press), actor=self._actor)

    def _key(self, press: Press) -> str:
        return notices.press_key(self.phone.name, self.phone.key, press.id)
