import errno
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.engine.records import holds
from killgate.engine.views.lever import lever_view
from killgate.engine.views.lever_text import pause_lines, reach_lines
from killgate.engine.workspace import pausing
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import flags, spool, switch
from killgate.lever.flags import Hold

from support.jobs import names

MIRRORS = '[mirrors]\nfleet = ["~/fleet/paused", "~/shared"]\nmain = ["~/shared"]'


@pytest.fixture
def operator(kg, monkeypatch):
    monkeypatch.setenv("KILLGATE_TOKEN", kg.token)


def fill_disk(monkeypatch):
    """No new block can be had. Empty files and blocks that a file has still work."""

    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(files, "replace", full)


def reconciled(home):
    with Workspace(home) as workspace, workspace.write() as tx:
        holds.reconcile(tx, home)
    return [hold.why for hold in flags.all_holds(home)]


def view_of(home, upto=None, live=True):
    with Workspace(home, read_only=True) as workspace:
        return lever_view(workspace.read(upto), home, workspace.node, time.time(), live)


def test_pausing_again_adds_a_hold_and_one_resume_lifts_both(kg):
    kg("pause", "first", code=0)
    assert [hold["reason"] for hold in kg.json("pause", "second")["paused"]] == ["first", "second"]
    kg("resume", code=2)
    kg("resume", operator=True, code=0)
    kg("check", code=0)
    assert [r["kind"] for r in kg.records("pause", "resume")] == ["pause"] * 2 + ["resume"] * 2


@pytest.mark.parametrize("words", [["--home", "nowhere"], ["--scope", "No Scope"], ["--typo"]])
def test_a_pause_that_fails_says_so(kg, words):
    assert kg("pause", *words, code=2).stderr.startswith("NOT PAUSED")


def test_pause_and_resume_need_no_ledger_and_no_config(kg):
    for name in ("ledger.db", "killgate.toml", "applied.json"):
        (kg.home / name).write_text("rubbish" * 100)
    assert "PAUSED everything" in kg("pause", code=0).stdout
    kg("check", code=1)
    kg("resume", operator=True, code=0)
    kg("check", code=0)


def test_resume_says_what_stays_paused_and_what_was_skipped(kg):
    kg("pause")
    kg("run", "digest", "--", "true")
    kg("resume", operator=True)
    kg("pause")
    kg("run", "digest", "--", "true")
    kg("pause", "posts", "--scope", "fleet")
    kg("run", "digest", "--", "true")
    said = kg("resume", operator=True, code=0).stdout
    assert "digest: 2 runs" in said and "killgate resume --scope fleet" in said


def test_a_scope_typed_without_its_option_lifts_nothing(kg):
    kg("pause")
    assert "--scope" in kg("resume", "fleet", operator=True, code=2).stderr
    kg("check", code=1)


@pytest.mark.parametrize(
    "words",
    [["--revive", "new plan"], ["--revive", "--reason", "new plan"], ["new plan", "--revive"]],
)
def test_a_kill_outlasts_a_second_pause_and_is_lifted_only_with_a_reason(kg, home, words):
    switch.pause(home, Hold.new("main", "the thesis failed", "kill"))
    kg("pause", "--scope", "main")
    assert '--revive "REASON"' in kg("resume", "--scope", "main", operator=True, code=1).stdout
    assert "REASON" in kg("resume", "--scope", "main", "--revive", operator=True, code=2).stderr
    assert reconciled(home) == ["the thesis failed"]
    kg("resume", "--scope", "main", *words, operator=True, code=0)
    assert reconciled(home) == []
    assert kg.records("resume")[-1]["data"]["reason"] == "new plan"


def test_a_pause_during_a_resume_is_kept(home, operator, monkeypatch):
    switch.pause(home, Hold.new("global", "first"))
    preview = switch.preview

    def then_pause(*args, **options):
        plan = preview(*args, **options)
        switch.pause(home, Hold.new("global", "second"))
        return plan

    monkeypatch.setattr(switch, "preview", then_pause)
    assert [hold.why for hold in pausing.resume(home, "global").staying] == ["second"]
    assert reconciled(home) == ["second"]


def test_a_pause_recorded_after_its_resume_does_not_come_back(home, operator):
    switch.pause(home, Hold.new("global", "late"))
    [name] = spool.names(home)
    shutil.move(home.spool / name, "delayed")
    pausing.resume(home, "global")
    shutil.move("delayed", home.spool / name)
    assert reconciled(home) == []


def test_a_flag_that_vanished_is_shown_and_can_be_resumed(kg, home):
    kg("pause")
    (kg.home / "PAUSED").unlink()
    assert [hold.flag_gone for hold in view_of(home).holds] == [True]
    kg("resume", operator=True, code=0)
    assert reconciled(home) == []


def test_a_hold_that_is_only_in_the_spool_is_lifted_too(kg, home):
    switch.pause(home, Hold.new("global", "never recorded"))
    (kg.home / "PAUSED").write_text("")
    kg("resume", operator=True, code=0)
    assert reconciled(home) == []


def test_a_flag_that_was_touched_twice_stays_resumed(home, operator):
    for when in (1000, 2000):
        home.flag("global").touch()
        os.utime(home.flag("global"), (when, when))
        reconciled(home)
    pausing.resume(home, "global", seen=[hold.id for hold in view_of(home).holds])
    assert reconciled(home) == []


def test_on_a_full_disk_a_pause_holds_and_a_resume_stays_resumed(home, operator, monkeypatch):
    fill_disk(monkeypatch)
    for why in ("from the spare file", "appended"):
        assert switch.pause(home, Hold.new("global", why)).faults == []
    assert [hold.why for hold in flags.all_holds(home)] == ["from the spare file", "appended"]
    assert len(reconciled(home)) == 2
    switch.resume(home, "global")
    assert reconciled(home) == []


def test_a_resume_that_cannot_leave_a_record_is_refused(kg):
    kg("pause")
    (kg.home / "spool").rmdir()
    (kg.home / "spool").touch()
    assert "would be undone" in kg("resume", operator=True, code=2).stderr
    kg("check", code=1)


def test_a_pause_that_cannot_make_its_flag_fails(home, monkeypatch):
    fill_disk(monkeypatch)
    home.spare.unlink()
    monkeypatch.setattr(flags, "holds_file", lambda *_: home.path / "no-room" / "PAUSED")
    with pytest.raises(KillgateError, match="No space"):
        switch.pause(home, Hold.new("global", ""))
    assert spool.names(home) == []


def test_a_mirror_stays_while_any_pause_needs_it(kg):
    kg.apply(MIRRORS)
    own, shared = Path.home() / "fleet/paused", Path.home() / "shared"
    kg("pause", "--scope", "main")
    assert (own.exists(), shared.exists()) == (False, True)
    kg("pause")
    assert own.exists()
    kg("resume", operator=True)
    assert (own.exists(), shared.exists()) == (False, True)
    kg.apply("")
    kg("resume", "--scope", "main", operator=True)
    assert not shared.exists()


def test_a_mirror_that_somebody_else_wrote_or_touched_is_left(kg):
    kg.apply(MIRRORS)
    (Path.home() / "shared").write_text("theirs")
    kg("pause")
    os.utime(Path.home() / "fleet/paused", (1, 1))
    assert [m["state"] for m in kg.json("resume", operator=True)["mirrors"]] == ["left", "left"]
    assert (Path.home() / "shared").read_text() == "theirs"


def test_mirrors_are_removed_even_if_the_policy_cannot_be_read(kg):
    kg.apply(MIRRORS)
    kg("pause")
    (kg.home / "applied.json").unlink()
    kg("resume", operator=True, code=0)
    assert not (Path.home() / "shared").exists()


def test_a_mirror_that_cannot_be_written_is_reported(kg):
    kg.apply(MIRRORS)
    (Path.home() / "fleet").touch()
    assert "NOT SET" in kg("pause", code=0).stdout


def test_mirrors_follow_a_flag_made_by_hand(kg, home):
    kg.apply(MIRRORS)
    (kg.home / "PAUSED.main").touch()
    reconciled(home)
    assert (Path.home() / "shared").exists()


def test_a_guard_block_is_listed_as_still_running(kg, jobs):
    Path("yes.py").write_text('print(\'{"verdict": "PASS", "confidence_score": 0.9}\')')
    kg.apply(
        f'[[council.seats]]\nname = "a"\nprovider = "command"\n'
        f'command = ["{sys.executable}", "{Path("yes.py").absolute()}"]'
    )
    block = "import killgate\nwith killgate.Governor().guard('post it'): input('in\\n')"
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", block], env=kg.environment(), **streams) as loop:
        assert loop.stdout.readline() == b"in\n"
        assert names(kg.json("pause")["still_running"]) == ["post it"]
        loop.kill()
    assert kg.json("pause")["still_running"] == []


def test_the_view_counts_spooled_runs_live_and_only_recorded_ones_in_replay(kg, home):
    kg("run", "x", "--", "false")
    kg("pause", "\x1b[2Jwhy")
    paused_at = kg.records()[-1]["seq"]
    kg("run", "x", "--", "true")
    [live], [then] = view_of(home).routines, view_of(home, paused_at, live=False).routines
    assert (live.failures, live.skips, then.failures, then.skips) == (1, 1, 1, 0)
    view = lever_view(None, home, "local", time.time(), live=True)
    said = "\n".join(pause_lines(view) + reach_lines(view))
    assert "why" in said and "\x1b" not in said and "unknown" in said


def test_the_scope_may_stand_before_the_command(kg):
    kg("--scope", "fleet", "pause", code=0)
    kg("check", "--scope", "fleet", code=1)
    kg("check", code=0)
