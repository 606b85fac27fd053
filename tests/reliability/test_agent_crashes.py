"""Kill agents and their operator, and check rules, limits, grants, phone, saves and `redact`."""

import itertools
import json
import os
import re
import subprocess
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from reliability import agent_crew
from reliability.agent_crew import FILES, MAILS, NEWER, WINDOW, content_of, secret_of
from reliability.crashes import noted
from reliability.trial import query, records, run_crew

from killgate.engine.records import notices
from killgate.rules.saves import restoring, storage
from killgate.store import chain
from killgate.store.record import COLUMNS
from killgate.store.redaction import MARK

from support.council import all_yes, external_seats, saved, table
from support.phones import TOKEN, TelegramHand
from support.rules import rule
from support.shell import Shell
from support.watching import NO_DISCOVERY

# Each redaction reads the whole ledger, so a long trial moves on to a new home now and then.
SECONDS, SECONDS_IN_A_HOME = (120, 30) if os.environ.get("FULL") else (0, 0)
RULES = (
    rule("no wiping", "deny", tool="wipe")
    + rule("reads", "allow", tool="read")
    + rule("mail", "allow", tool="mail*", limit=f"{MAILS}/{WINDOW}s")
    + rule("mail to everyone", "council", tool="mail_everyone")
    + rule("payments", "ask", tool="pay")
    + rule("shipping", "ask", tool="ship")
    + table("agents", max_halts=0, max_repeats=0)
)


class EagerHand(TelegramHand):
    """It presses Approve twice and then Deny, on each question about shipping."""

    def __init__(self):
        super().__init__()
        self.pressed = []

    def _answer(self, path, body):
        answer = super()._answer(path, body)
        rows = body.get("reply_markup", {}).get("inline_keyboard", [])
        buttons = {key["text"]: key for row in rows for key in row}
        if "Approve" in buttons and "ship-" in body["text"]:
            for label in ("Approve", "Approve", "Deny"):
                self.press(buttons[label])
        return answer

    def _update(self, **content):
        with self._changed:
            super()._update(**content)
            self.pressed.append(self.updates[-1]["update_id"])

    def confirmed(self):
        """The presses that killgate has told the service to forget."""
        with self._changed:
            return set(self.pressed) - {update["update_id"] for update in self.updates}


def set_up(hand):
    here = Path.cwd()
    Path("act").write_text(f'#!/bin/sh\necho ran >> "{here}/acted/$1"\n')
    Path("act").chmod(0o755)
    Path("acted").mkdir()
    saved(Path("yes.json"), all_yes())
    subprocess.run(["git", "init", "-q", agent_crew.project()], check=True)
    kg = Shell(here / "home").init(external_seats() + RULES + hand.config + NO_DISCOVERY)
    (kg.home / "secrets.env").write_text(hand.secrets)
    return kg


def test_kill_9_breaks_no_rule_limit_grant_answer_save_or_redaction(tmp_path, monkeypatch):
    counts, deadline = Counter(), time.monotonic() + SECONDS
    for number in itertools.count():
        (tmp_path / str(number)).mkdir()
        monkeypatch.chdir(tmp_path / str(number))
        monkeypatch.setenv("HOME", os.path.abspath("user"))
        with closing(EagerHand()) as hand:
            kg = set_up(hand)
            counts["kills"] += run_crew(kg, agent_crew, SECONDS_IN_A_HOME)
        kg("log", code=0)  # which takes in what is left of the journal
        kg("verify", code=0)
        counts["records verified"] += query(kg, "SELECT count(*) FROM records")[0][0]
        for check in (check_rules, check_limit, check_grants, check_saves, check_redactions):
            counts.update(check(kg))
        counts.update(check_phone(kg, hand))
        if time.monotonic() >= deadline:
            break
    listed = "; ".join(f"{count} {what}" for what, count in counts.items())
    print(f"{len(agent_crew.ROLES)} processes, and every kind of work went on: {listed}.")


def acted():
    return Counter({path.name: path.read_text().count("ran") for path in Path("acted").iterdir()})


def check_rules(kg):
    calls = [record["data"] for record in records(kg, "call")]
    let_run = [call for call in calls if call["result"] in ("allowed", "authorized")]
    on_record = Counter(call["args"].get("name") for call in let_run)
    assert acted() <= on_record, "an action ran with no record, or twice"
    assert "wipe" not in {call["tool"] for call in let_run}, "a deny rule let a call through"
    assert set(noted("denied")) <= {call.get("args", {}).get("name") for call in calls}
    return {"actions ran": acted().total(), "calls denied by a rule": len(noted("denied"))}


def check_limit(kg):
    """A mail took its place between the time in its name and the time at which it was sent."""
    spans = [
        (float(path.name.rpartition("-")[2]), path.stat().st_mtime + 0.05)  # file times lag
        for path in Path("acted").glob("mail-*")
    ]
    for start, _ in spans:
        within = [asked for asked, sent in spans if start <= asked and sent < start + WINDOW]
        assert len(within) <= MAILS, "the rate limit was exceeded"
    assert set(noted("mail")) <= set(acted())
    assert not set(noted("held back")) & set(acted())
    return {"calls within the limit": len(spans), "held back by it": len(noted("held back"))}


def check_grants(kg):
    given = {r["data"]["id"]: r for r in records(kg, "grant") if not r["data"].get("revoked")}
    revoked = {r["data"]["id"]: r for r in records(kg, "grant") if r["data"].get("revoked")}
    assert set(noted("grant")) <= set(given)
    assert set(noted("used and revoked")) <= set(revoked)
    approved = {r["data"]["id"] for r in records(kg, "answer") if r["data"]["status"] == "approved"}
    assert set(given) <= approved, "a grant was recorded without its approval"
    actions = {r["seq"]: r["data"]["action"] for r in records(kg, "proposal")}
    under_grants, approvals = 0, Counter()
    for ruling in records(kg, "ruling"):
        data = ruling["data"]
        action = actions[data["proposal"]]
        if data["status"] != "authorized" or action["tool"] not in ("pay", "ship"):
            continue
        if "escalation" in data:
            approvals[data["escalation"]] += 1
            continue
        under_grants += 1
        name = data["note"].rpartition(" ")[2]
        assert given[name]["data"]["agent"] == action["agent"], "another agent used a grant"
        assert name not in revoked or ruling["seq"] < revoked[name]["seq"], "a revoked grant held"
    assert approvals <= Counter(approved), "an approval was used twice"
    return {"grants": len(given), "calls under them": under_grants, "revoked": len(revoked)}


def check_phone(kg, hand):
    taken = Counter(record["key"] for record in records(kg, "press"))
    assert max(taken.values()) == 1, "a press was taken twice"
    for press in hand.confirmed():
        assert notices.press_key("telegram", TOKEN.encode(), str(press)) in taken, "a press is lost"
    answers = Counter(record["data"]["id"] for record in records(kg, "answer"))
    assert max(answers.values()) == 1, "a question was answered twice"
    told = Counter(toast.split()[0] for toast in hand.toasts if toast.split()[1] == "approved")
    assert told <= answers, "the phone was told of an answer that is not on the ledger"
    assert all(acted()[name] == 1 for name in noted("phone"))
    by_phone = query(
        kg, "SELECT count(*) FROM records WHERE kind = 'answer' AND actor LIKE 'phone%'"
    )
    return {"presses taken": len(taken), "questions answered by them": by_phone[0][0]}


def check_saves(kg):
    project = Path(agent_crew.project())
    finished = [name for name in os.listdir(kg.home / "saves") if not name.startswith(".")]
    saves = storage.listed(kg.home)
    assert len(saves) == len(finished), "a save is damaged"
    of_work = {s.command.split()[-1]: s for s in saves if s.command.startswith("rm -r")}
    assert set(noted("destroying")) <= set(of_work), "something was destroyed with no save"
    for name, save in of_work.items():
        whole = {file: content_of(name, file) for file in FILES}
        present = files_in(project / name)
        assert name not in noted("undo") or present == whole, "an acknowledged undo is not whole"
        for file in whole.keys() & present.keys():  # the agent's own writing may be cut short
            assert present[file] == whole[file] or NEWER.startswith(present[file]), "a torn file"
        restoring.restore(kg.home, save.id)  # which completes an undo that was killed
        assert files_in(project / name) == whole, "a save is not whole"
    overwritten = {
        save.command.split()[-1]
        for save in storage.listed(kg.home)
        if NEWER in (save.folder / storage.CONTENT).read_bytes()
    }
    assert {of_work[name].id for name in noted("save")} <= overwritten, "undo lost newer work"
    return {"saves": len(of_work), "undone": len(set(noted("undo")))}


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*")}


def check_redactions(kg):
    rows = query(kg, f"SELECT {COLUMNS} FROM records ORDER BY seq")
    everything = json.dumps(rows)
    assert not [name for name in noted("redacted") if secret_of(name) in everything]
    changed = 0
    for (*_, previous), (*columns, data, digest) in itertools.pairwise(rows):
        if MARK in data:
            changed += 1
            name = re.search(r"leak-\w+", data)[0]
            assert secret_of(name) not in everything, "a redaction was left half done"
            before = data.replace(MARK, secret_of(name))
            assert chain.link(previous, *columns, before) == digest, "more than the text was lost"
    assert query(kg, "SELECT 1 FROM sqlite_master WHERE name = 'no_update'"), "the guard is off"
    return {"redactions": len(records(kg, "redaction")), "records changed by them": changed}
