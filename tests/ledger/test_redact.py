"""`redact` removes a text everywhere that it may, and the chain accounts for exactly that."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest
from msgspec.structs import astuple, replace

from killgate.core.home import Home
from killgate.engine import markdown
from killgate.engine.escalations import asking
from killgate.engine.gate import patterns
from killgate.engine.maintenance import redact_fields
from killgate.engine.maintenance.redact import redact_matching
from killgate.engine.records import escalations
from killgate.engine.records.directives import Directive
from killgate.engine.views.inbox import Backlog
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import switch
from killgate.lever.flags import Hold
from killgate.store import redaction, sqlite
from killgate.store.chain import link
from killgate.store.record import COLUMNS, Record, Redaction

from support.council import all_but, command_seat, external_seats, no, says, table, yes

SECRET = 'Zoë "quill" \\ma_r* /7731'
TRACE = b"quill"  # part of every spelling of it
MANUAL = Path(__file__).parents[2] / "docs" / "ledger.md"
FORMAT_1 = Path(__file__).parents[1] / "formats" / "format-1.db"


def redact(world, text=SECRET, **options):
    with world.as_operator():
        return redact_matching(world.workspace, text, **options)


def files_with_trace(home):
    """In another process, as reading the ledger here would drop this one's locks on it."""
    found = subprocess.run(["grep", "-rlD", "skip", TRACE, home], capture_output=True, text=True)
    return sorted(str(Path(name).relative_to(home)) for name in found.stdout.splitlines())


def passes_the_recipe(shell):
    Path("ledger.jsonl").write_text(shell("export", code=0).stdout, encoding="utf-8")
    recipe = re.search(r"```python tested\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    return subprocess.run([sys.executable, "-c", recipe], capture_output=True).returncode == 0


def tamper(world, seq, data):
    with closing(sqlite3.connect(world.home.ledger)) as db, db:
        db.execute("DROP TRIGGER no_update")
        db.execute("UPDATE records SET data = ? WHERE seq = ?", [data, seq])
        db.execute(sqlite.NO_UPDATE)


def forge(world, forged):
    tamper(world, forged.seq, forged.data)
    with world.workspace.write() as tx:
        digest = link(tx.at(forged.seq - 1).hash, *astuple(forged)[:-1])
        tx.append(Redaction({forged.seq: digest}), "global")


class TestOnEitherStore:
    @pytest.fixture
    def store(self, either_store):
        return either_store

    def test_the_text_leaves_every_record_and_the_chain_still_verifies(self, make_world, bare):
        world = make_world(external_seats())
        votes = [{**vote, "reasoning": f"saw {SECRET}"} for vote in all_but(no("advocate"))]
        world.decide(f"mail {SECRET}", votes, payload={"to": json.dumps([SECRET]), "cc": "other"})
        world.decide("long", votes, payload=f"{'x' * 1990}{SECRET}" * 9, command=[quote(SECRET)])
        hashes = [record.hash for record in world.records()]
        bare.token = world.token
        said = bare(
            *("redact", "--matching", "-", "--reason", f"leak of {SECRET}"),
            input=f"{SECRET}\n",
            operator=True,
            code=0,
        )
        assert "quill" not in said.stdout + said.stderr + bare("export").stdout
        assert files_with_trace(world.home.path) == []
        assert [record.hash for record in world.records()][: len(hashes)] == hashes
        assert "leak of [redacted]" in bare("log", "--kind", "redaction").stdout
        assert redact(world, "other").records[0] in world.bodies(Redaction)[0].rows
        replayed = bare.json("replay", "main/1")
        assert (replayed["status"], replayed["intact"]) == ("halted", True)
        bare("verify", code=0)
        bare("backup", "copy.db", code=0)
        assert passes_the_recipe(bare)
        with pytest.raises(Exception, match="append-only"), world.workspace.write() as tx:
            tx.backend.query("UPDATE records SET actor = 'x'")

    def test_questions_and_approvals_are_void_but_a_denial_holds(self, make_world):
        world = make_world()
        for name in ("pending", "approved", "denied"):
            world.decide(name, command=[name, SECRET])
        world.decide("untouched")
        world.approve("e2")
        world.deny("e3")
        assert redact(world).voided == ["e1", "e2"]
        assert [one.id for one in escalations.pending(world.workspace.snapshot())] == ["e4"]
        assert world.decide("approved", command=["approved", SECRET]).status == "waiting"
        assert world.decide("denied", command=["denied", SECRET]).status == "halted"

    def test_an_open_writer_drops_what_it_had_cached(self, make_world):
        world = make_world()
        asking.escalate(world.workspace, SECRET, "main", allowed=60)
        world.deny("e1", note=SECRET)
        with Workspace(world.home) as other:
            for workspace in (other, world.workspace):
                with workspace.write() as tx:
                    assert "quill" in tx.last("escalation:e1").data
            redact(world)
            for workspace in (other, world.workspace):
                with workspace.write() as tx:
                    assert tx.newest("escalation:e1", escalations.Answer).note == "[redacted]"


def test_only_the_operator_may_redact(kg):
    kg("escalate", SECRET)
    assert "refused" in kg("redact", "--matching", SECRET, code=2).stderr
    assert not kg.records("redaction")


@pytest.mark.parametrize(
    "words", [[], ["quill"], ["1", "--matching", "quill"], ["--matching", " a "], ["99"], ["1"]]
)
def test_a_bad_request_changes_nothing_and_is_not_echoed(kg, words):
    assert "quill" not in kg("redact", *words, operator=True, code=2).stderr
    assert not kg.records("redaction")


def test_copies_in_the_home_are_cleaned_and_keep_their_meaning(kg):
    kg("escalate", SECRET)
    kg("backup", kg.home / "ledger.moved.db", code=0)
    kg("backup", kg.home / "mine.db", code=0)
    (kg.home / "verdicts").mkdir(exist_ok=True)
    (kg.home / "verdicts" / "v.md").write_text(f"said {markdown.inline(SECRET)}.")
    (kg.home / "watch.log").write_text(f"one\n{json.dumps(SECRET)}\ntwo\n")
    switch.pause(Home(kg.home), Hold.new("global", f"about {SECRET}"))
    done = kg.json("redact", "--matching", SECRET, operator=True, code=1)
    assert done["remaining"] == ["the file mine.db"]
    assert files_with_trace(kg.home) == ["mine.db"]
    assert (kg.home / "verdicts" / "v.md").read_text() == "said [redacted]."
    assert [record["data"]["reason"] for record in kg.records("pause")] == ["about ***"]
    kg("check", code=1)
    kg("resume", operator=True, code=0)
    kg("recover", kg.home / "ledger.moved.db", operator=True, code=0)


def test_a_directive_and_a_result_are_left_and_reported(make_world):
    world = make_world()
    patterns.add(world.workspace, Directive("It is denied", "refund"))
    world.decide("to be denied")
    world.deny("e1")
    done = redact(world, "denied")
    assert [re.search(r"\((\w+)\)", place)[1] for place in done.remaining] == [
        "directive",
        "answer",
    ]
    assert world.escalation("e1").status == "denied"
    assert world.decide("a refund").status == "halted"


def test_a_question_whose_silence_waits_stays_open(make_world):
    world = make_world()
    with world.workspace.write() as tx:
        asking.ask(tx, escalations.Asked("thesis", f"Help {SECRET}?", silence="wait"), "main")
    shown = Backlog()  # as an open console keeps it
    assert "quill" in shown.at(world.workspace.snapshot())[0].text
    assert redact(world).voided == []
    assert [asked.text for asked in shown.at(world.workspace.snapshot())] == ["Help [redacted]?"]


def test_by_number_it_empties_one_record_and_names_the_others(make_world, bare):
    world = make_world()
    world.decide(f"mail {SECRET}", payload=SECRET)
    [proposal], [asked] = world.records("proposal"), world.records("escalation")
    bare.token = world.token
    done = bare.json("redact", proposal.seq, operator=True, code=1)
    assert done["records"] == [proposal.seq]
    assert str(asked.seq) in done["remaining"][0]
    assert "quill" not in world.records("proposal")[0].data
    bare("verify", code=0)


def test_every_kind_of_record_can_be_emptied_and_still_read(kg):
    (kg.home / "ledger.db").write_bytes(FORMAT_1.read_bytes())
    (kg.home / "ledger.head").unlink()
    with closing(sqlite3.connect(kg.home / "ledger.db")) as db:
        records = [Record(*row) for row in db.execute(f"SELECT {COLUMNS} FROM records")]
    emptied = {r.seq: redact_fields.edited(r, lambda text: text and "[redacted]") for r in records}
    changes = {r.seq: emptied[r.seq] for r in records if emptied[r.seq] != r.data}
    assert {"proposal", "vote", "thesis", "gate", "ballot", "verdict", "health", "escalation"} <= {
        record.kind for record in records if record.seq in changes
    }
    with Workspace(Home(kg.home)) as workspace, workspace.write() as tx:
        redaction.rewrite(tx, changes, "")
    assert '{"' not in kg("log", "-n", 999, code=0).stdout  # how a damaged record is shown
    assert kg.json("replay", "main/3")["status"] == "authorized"
    assert kg.json("status", code=0)["theses"][0]["stage"] == "pivoted"
    kg("thesis", "rebuild", "--scope", "blog", code=0)
    kg("verify", code=0)


@pytest.mark.parametrize("edit", ["another text", "the original"])
def test_any_other_content_in_a_redacted_record_is_caught(make_world, bare, edit):
    world = make_world()
    world.decide(f"mail {SECRET}")
    [original] = world.records("proposal")
    redact(world)
    changed = world.records("proposal")[0].data.replace("mail", "post")
    tamper(world, original.seq, original.data if edit == "the original" else changed)
    assert bare.json("verify", code=1)["first_bad"] == original.seq
    assert not bare.json("replay", "main/1")["intact"]
    assert not passes_the_recipe(bare)


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [("directive", "refund", "[redacted]"), ("answer", "denied", "approved")],
)
def test_a_forged_listing_cannot_change_a_directive_or_an_answer(make_world, bare, kind, old, new):
    world = make_world()
    patterns.add(world.workspace, Directive("No refunds", "refund"))
    world.deny(world.decide().escalation)
    [record] = world.records(kind)
    forge(world, replace(record, data=record.data.replace(old, new)))
    assert bare.json("verify", code=1)["first_bad"] == record.seq
    assert not passes_the_recipe(bare)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("ruling", {"status": "authorized", "reasons": [], "note": "[redacted]"}),
        ("answer", {"status": "approved", "note": "[redacted]"}),
        ("pause", {"hold": "pause", "reason": "[redacted]"}),
    ],
)
def test_a_listing_that_looks_like_a_redaction_cannot_change_a_result(
    make_world, bare, kind, changes
):
    world = make_world(external_seats())
    world.deny(world.decide("x", all_but(no("qwen", kill_gate_result="TRIGGERED"))).escalation)
    switch.pause(world.home, Hold.new("main", "it failed")._replace(kind="kill"))
    world.service.record_spooled()
    [record] = world.records(kind)
    forge(world, replace(record, data=json.dumps(json.loads(record.data) | changes)))
    assert bare.json("verify", code=1)["first_bad"] == record.seq
    bare.token = world.token
    bare("recover", operator=True)
    bare("verify", code=0)
    bare("check", "--scope", "main", code=1)


def test_an_edited_approval_is_void_and_a_ruling_keeps_its_result(make_world, bare):
    world = make_world(external_seats())
    veto = no("qwen", kill_gate_result="TRIGGERED", reasoning=SECRET)
    world.approve(world.decide("x", all_but(veto)).escalation, note=SECRET)
    assert redact(world).voided == ["e1"]
    bare("verify", code=0)


def test_the_reason_for_a_pause_can_be_redacted_once_it_is_lifted(kg):
    kg("pause", f"{SECRET} has leaked", code=0)
    [left] = kg.json("redact", "--matching", SECRET, operator=True, code=1)["remaining"]
    assert "after `resume`" in left
    kg("check", code=1)
    kg("resume", operator=True, code=0)
    kg("redact", "--matching", SECRET, operator=True, code=0)
    assert files_with_trace(kg.home) == []
    kg("verify", code=0)
    assert passes_the_recipe(kg)


def test_it_will_not_vouch_for_a_record_that_was_tampered_with(make_world, bare):
    world = make_world()
    world.decide(f"mail {SECRET}")
    [record] = world.records("escalation")
    tamper(world, record.seq, record.data.replace("mail", "post"))
    with pytest.raises(Exception, match=f"record {record.seq} is damaged"):
        redact(world)
    assert "quill" in world.records("proposal")[0].data


@pytest.mark.parametrize(("step", "is_changed"), [("commit", False), ("rebuild", True)])
def test_a_kill_leaves_all_or_nothing_and_a_second_run_finishes(kg, step, is_changed):
    kg("decide", f"mail {SECRET}", code=75)
    program = f"""
import os
from killgate.core.home import Home
from killgate.engine.maintenance import redact as redactor
from killgate.engine.workspace.workspace import Workspace
from killgate.store.sqlite import Sqlite
Sqlite.{step} = lambda self: os.kill(os.getpid(), 9)
redactor.redact_matching(Workspace(Home.find()), {SECRET!r})
"""
    assert (
        subprocess.run([sys.executable, "-c", program], env=kg.environment(True)).returncode == -9
    )
    kg("verify", code=0)
    assert ("quill" not in kg("export").stdout) == is_changed
    with closing(sqlite3.connect(f"file:{kg.home}/ledger.db?mode=ro", uri=True)) as db:
        assert db.execute("SELECT 1 FROM sqlite_master WHERE name = 'no_update'").fetchall()
    kg("redact", "--matching", SECRET, operator=True, code=0)
    assert files_with_trace(kg.home) == []


def test_a_redacted_ledger_moves_to_a_server_and_its_former_file_is_cleaned_too(kg, postgres):
    kg("escalate", f"first secret, {SECRET}")
    kg("redact", "--matching", "first secret", operator=True, code=0)
    (kg.home / "secrets.env").write_text(f"LEDGER_URL={postgres.new_url()}\n")
    (kg.home / "killgate.toml").write_text(table("store", url_env="LEDGER_URL"))
    kg("hosts", "move", operator=True, code=0)
    done = kg.json("redact", "--matching", SECRET, operator=True, code=0)
    assert done["cleaned"] == ["ledger.moved.db"]
    assert files_with_trace(kg.home) == []
    kg("verify", code=0)


def test_a_recovery_keeps_a_redacted_record_whose_listing_lay_past_the_break(make_world, bare):
    world = make_world()
    world.decide(f"mail {SECRET}")
    world.decide("later")
    redact(world)
    first, later = world.records("proposal")
    tamper(world, later.seq, "{}")
    bare.token = world.token
    bare("recover", operator=True)
    bare("verify", code=0)
    assert bare.records("proposal")[0]["data"] == json.loads(first.data)


def test_a_folder_that_goes_during_the_search_is_passed_over(make_world, monkeypatch):
    world, scandir = make_world(), os.scandir
    draft = world.home.path / "saves" / ".draft"
    draft.mkdir(parents=True)

    def scan_too_late(path):
        if str(path) == str(draft):
            draft.rmdir()
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scan_too_late)
    assert redact(world).remaining == []
    assert not draft.exists()


ADDRESS = "Zoë quill, 12 Harbour Lane, quill-on-Sea, flat 9"


@pytest.mark.parametrize("place", [175, 280, 480])
def test_what_a_shortened_copy_kept_of_the_text_goes_too(make_world, place):
    world = make_world(external_seats())
    text = f"{'word ' * (place // 5)}{ADDRESS}{' word' * 20}"
    votes = all_but({**no("advocate"), "reasoning": text})
    for _ in range(2):
        world.decide(text, votes, command=["mail", text])
    assert redact(world, ADDRESS).remaining == []
    assert files_with_trace(world.home.path) == []


@pytest.mark.parametrize("room", [200, 300, 400])
def test_both_ends_of_an_excerpt_lose_their_part_of_the_text(make_world, room):
    world = make_world(table("council", max_context=5 * room) + command_seat("a", says(yes())))
    filler = "x" * (room // 2 - 15)
    said = f"{filler}{ADDRESS}{' word' * 1000}{ADDRESS}{filler[10:]}"
    world.decide(context=[{"role": "user", "content": said}])
    assert "".join(record.data for record in world.records()).count("quill") == 2
    assert redact(world, ADDRESS).remaining == []
    assert files_with_trace(world.home.path) == []


def test_a_long_reason_for_a_pause_loses_its_part_of_the_text(world):
    world.pause(why=f"{'word ' * 196}{ADDRESS}")
    assert files_with_trace(world.home.path)
    assert redact(world, ADDRESS).remaining == []
    assert files_with_trace(world.home.path) == []


def test_a_part_of_the_text_stays_where_nothing_was_cut(world):
    world.decide("Zoë quill", command=["12 Harbour Lane", "Zo…", "quill-on-Sea, flat 9"])
    assert redact(world, ADDRESS).records == []
