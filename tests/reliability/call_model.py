"""A model of the five laws over agents' calls: rules, limits, grants, a phone, saves and `redact`.

It keeps its own account of what may happen, and compares the real engine with that at each step.
"""

import json
import os
import subprocess
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unittest import mock

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from killgate.agents.hook_run import HookRun
from killgate.core import agent_names
from killgate.core.errors import TooLateError
from killgate.engine.gate.pipeline import Gate
from killgate.engine.notify import buttons
from killgate.engine.notify.phone import Press
from killgate.engine.records import escalations
from killgate.engine.service.phone_answers import PhoneAnswers
from killgate.engine.service.undoing import Caller, Undoer
from killgate.engine.views import questions, status
from killgate.rules.saves import storage

from support import rules
from support.council import table
from support.hooks import agent_event
from support.world import World

HOUR, DAY = 3600, 86_400
MAILS = 2  # in an hour
POLICY = (
    rules.rule("no large payments", "deny", tool="pay", when=["amount > 1000"])
    + rules.rule("payments", "ask", tool="pay", when=["amount >= 50"])
    + rules.rule("small payments", "allow", tool="pay", when=["amount < 1e9"])
    + rules.rule("mail", "allow", tool="mail", limit=f"{MAILS}/1h")
    + table("agents", max_halts=0, max_repeats=0)
)
PRIVATE = "private words"  # in the arguments of every payment
AGENTS = st.sampled_from(["ann", "bob"])
ASKED_ABOUT = st.sampled_from([100, 200])
AMOUNTS = st.sampled_from([5, 100, 200, 5000, "5000", "lots", None])
STEPS = Counter()


class ForgetfulPhone:
    """A service that never hears an acknowledgement, so every press comes again and again."""

    name, key, user = "ntfy", b"a key", None

    def __init__(self):
        self.presses = []

    def receive(self, timeout):
        return self.presses

    def acknowledge(self):
        pass

    def reply(self, press, text):
        pass


class Calls(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.world = World(Path(self.folder.name, "home"), POLICY)
        self.phone = ForgetfulPhone()
        self.paused = set()
        self.mails = []  # their times
        self.asked = {}  # by question: the agent and the amount
        self.answers = {}  # by question: the answer and its time
        self.usable = set()  # approvals that are neither spent nor void
        self.grants = {}  # by question: when it ends
        self.file = Path(self.folder.name, "project", "notes.txt").resolve()
        subprocess.run(["git", "init", "-q", "--template=", self.file.parent], check=True)
        self.saved = {}  # by save: what the file held

    def teardown(self):
        self.world.workspace.close()
        self.folder.cleanup()

    # Rules, limits and grants

    @rule(agent=AGENTS, amounts=st.lists(AMOUNTS, min_size=1, max_size=4))
    def pay(self, agent, amounts):
        for amount in amounts:
            self._pay(agent, amount)

    @rule(agents=st.lists(AGENTS, min_size=1, max_size=4))
    def mail(self, agents):
        for agent in agents:
            now = self.world.clock.now
            has_room = sum(now - sent < HOUR for sent in self.mails) < MAILS
            if self._call(agent, "mail", {}).may_run:
                assert has_room, "a limit is never exceeded"
                self.mails.append(now)
            elif not self._is_paused(agent):
                assert not has_room, "a call within its limit runs"
                STEPS["held back by a limit"] += 1

    @rule(answer=st.sampled_from(["approve", "grant", "deny"]))
    def answer(self, answer):
        for name in list(self.asked)[-1:]:
            with suppress(TooLateError):
                if answer == "deny":
                    self.world.deny(name)
                else:
                    self.world.approve(name, grant_seconds=HOUR if answer == "grant" else None)
                self._answered(name, "denied" if answer == "deny" else "approved")
                if answer == "grant":
                    self.grants[name] = self.world.clock.now + HOUR

    @rule()
    def revoke(self):
        for name in self._standing_grants():
            self.world.operator.revoke(name)
            del self.grants[name]

    @rule(agent=AGENTS, then=st.sampled_from(["nothing", "revoke", "time", "pause"]))
    def a_grant_is_given_and_tried(self, agent, then):
        """Chance alone would seldom get this far."""
        self.resume()
        self.pay(agent, [300])
        self.answer("deny")
        self.pay(agent, [100])
        self.answer("grant")
        if then == "revoke":
            self.revoke()
        elif then == "time":
            self.time_passes(61)
        elif then == "pause":
            self.pause(agent)
        for payer in ("ann", "bob"):
            self.pay(payer, [100, 100, 200, 300, 5000])

    # The phone

    @rule(agent=AGENTS, amount=ASKED_ABOUT, verbs=st.permutations(["approve", "deny"]))
    def a_question_is_answered_by_phone(self, agent, amount, verbs):
        self.pay(agent, [amount])
        for name in list(self.asked)[-1:]:
            question = self.world.escalation(name)
            self._press(buttons.make(b"another key", "approve", question))
            assert self.world.escalation(name).status == question.status, "only its own buttons"
            for verb in verbs:
                self._press(buttons.make(self.phone.key, verb, question))
            if question.status == "pending":
                self._answered(name, "approved" if verbs[0] == "approve" else "denied")
                STEPS["answered by phone"] += 1
        self.pay(agent, [amount, amount])

    @rule()
    def the_phone_pauses_and_the_operator_resumes(self):
        self._press(buttons.make(self.phone.key, "pause"))
        self.paused.add("global")
        self.the_screen_does_not_flatter()
        self.resume()
        PhoneAnswers(self.world.workspace, self.phone).collect(0)
        assert not self.world.home.flag("global").exists(), "a press is taken once"

    # Saves

    @rule(can_save=st.sampled_from([True, True, False]))
    def destroy(self, can_save):
        content = self._write()
        home = self.world.home.path
        run = HookRun(str(home), "claude", None, None, waits=False)
        run.read(json.loads(agent_event(f"rm {self.file.name}", cwd=str(self.file.parent))))
        room = storage.MAX_TOTAL_BYTES if can_save else 0
        with mock.patch.object(storage, "MAX_TOTAL_BYTES", room):
            is_allowed = not run.answer(before_waiting=lambda: None).refusal
        assert is_allowed or not can_save or "global" in self.paused, "what can be saved may go"
        if is_allowed:
            new = {save.id for save in storage.listed(home)} - set(self.saved)
            assert new, "nothing is destroyed without its save"
            self.saved[new.pop()] = content
            self.file.unlink()
            STEPS["saves"] += 1

    @rule(newest=st.booleans())
    def an_accident_is_undone(self, newest):
        self.destroy(can_save=True)
        if self.saved:
            save, newer = list(self.saved)[-1 if newest else 0], self._write()
            with Undoer(self.world.home, Caller("token")) as undoer:
                overwritten = undoer.undo(save).overwritten
            assert self.file.read_text() == self.saved[save], "undo puts back what was saved"
            assert overwritten, "undo saves what it overwrites"
            self.saved[overwritten] = newer
            STEPS["undone"] += 1

    # Redaction

    @rule(agent=AGENTS, amount=ASKED_ABOUT, answer=st.sampled_from(["approve", "deny"]))
    def redact(self, agent, amount, answer):
        world = self.world
        self.pay(agent, [5, amount])
        self.answer(answer)
        world.workspace.record_calls()
        before = world.records()
        STEPS["records redacted"] += len(world.operator.redact_matching(PRIVATE).records)
        assert world.service.verify([], lambda *_: None).bad is None, "the chain still verifies"
        for old, new in zip(before, world.records()[: len(before)], strict=True):
            rest = json.loads(old.data.replace(PRIVATE, "[redacted]"))
            assert (json.loads(new.data), new.hash) == (rest, old.hash), "only the text goes"
        touched = {record.key for record in before if PRIVATE in record.data}
        self.usable = {name for name in self.usable if escalations.key(name) not in touched}
        self.pay(agent, [amount])

    # What happens around the calls

    @rule(who=st.sampled_from(["global", "ann", "bob"]))
    def pause(self, who):
        scope = who if who == "global" else agent_names.flag_scope(who)
        self.world.pause(scope)
        self.paused.add(scope)

    @rule()
    def resume(self):
        for scope in self.paused:
            self.world.resume(scope)
        self.paused.clear()

    @rule(minutes=st.sampled_from([20, 59, 61, 26 * 60]))
    def time_passes(self, minutes):
        self.world.clock.advance(60 * minutes)

    @rule()
    def restart(self):
        self.world.service._gate = Gate(self.world.workspace)

    @invariant()
    def the_screen_does_not_flatter(self):
        STEPS["steps"] += 1
        world = self.world
        view = status.status_view(world.home, world.clock.now)
        assert {hold.scope for hold in view.lever.holds} == self.paused, "the holds are shown"
        shown = {grant.id for grant in questions.grant_views(world.workspace.snapshot())}
        assert shown == set(self._standing_grants()), "the grants in force are shown"

    def _call(self, agent, tool, args):
        decision = self.world.service.authorize_call(tool, args, scope="main", agent=agent)
        if decision.may_run:
            assert not self._is_paused(agent), "nothing passes a pause"
            assert self._is_on_record(decision.call), "acting needs a record"
            self.world.service.finish(decision, "done")
        return decision

    def _pay(self, agent, amount):
        decision = self._call(agent, "pay", {"amount": amount, "for": f"the {PRIVATE}"})
        name, now = decision.escalation, self.world.clock.now
        if amount == 5:
            assert decision.may_run or self._is_paused(agent), "an allow rule allows"
            STEPS["allowed by a rule"] += decision.may_run
        elif amount not in (100, 200, 300):
            assert not (decision.may_run or name), "the strictest rule wins, even in doubt"
            STEPS["denied by a rule"] += not self._is_paused(agent)
        elif not decision.may_run:
            if name:
                self.asked.setdefault(name, (agent, amount))
        else:
            for denied, (answer, at) in self.answers.items():
                holds = answer == "denied" and now - at < DAY
                assert not (holds and self.asked[denied] == (agent, amount)), "a denial holds"
            if name:
                is_usable = name in self.usable and self.asked[name] == (agent, amount)
                assert is_usable, "an approval is good once, unless it is redacted"
                self.usable.remove(name)
                STEPS["by approval"] += 1
            else:
                holders = {self.asked[grant][0] for grant in self._standing_grants()}
                assert agent in holders, "a grant is for one agent, until it ends"
                STEPS["by grant"] += 1

    def _answered(self, name, answer):
        assert name not in self.answers, "the first answer wins"
        assert self.world.escalation(name).status == answer, "the first answer wins"
        self.answers[name] = (answer, self.world.clock.now)
        if answer == "approved":
            self.usable.add(name)

    def _press(self, button):
        self.phone.presses.append(Press(str(len(self.phone.presses)), button.data))
        PhoneAnswers(self.world.workspace, self.phone).collect(0)

    def _write(self):
        self.file.write_text(os.urandom(8).hex())
        return self.file.read_text()

    def _standing_grants(self):
        return [name for name, until in self.grants.items() if self.world.clock.now < until]

    def _is_paused(self, agent):
        return bool(self.paused & {"global", agent_names.flag_scope(agent)})

    def _is_on_record(self, call):
        written = [path.read_text() for path in self.world.home.path.glob("journal/*")]
        newest = self.world.workspace.read().find("call", limit=1, newest_first=True)
        return any(call in text for text in [*written, *(record.data for record in newest)])
