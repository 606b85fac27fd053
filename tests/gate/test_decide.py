"""`decide` as a script uses it: real processes all the way."""

import contextlib
import json
import shlex
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from support.council import CASES, NAMES, all_yes, command_seat, no, saved, says, table, yes
from support.shell import PROGRAM
from support.waiting import wait_until

APPEND = ("sh", "-c", "echo ran >> runs")


def runs():
    return len(Path("runs").read_text().split()) if Path("runs").exists() else 0


def until_there(path):
    return f"until [ -e {Path(path).absolute()} ]; do sleep 0.02; done; "


def is_gone(pid_file):
    try:
        return psutil.Process(int(Path(pid_file).read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def pending(kg):
    return [found["id"] for found in kg.json("inbox")["escalations"]]


def test_votes_land_one_by_one_and_the_command_runs_after_its_ruling(bare):
    kg = bare.init("".join(command_seat(n, until_there(n) + says(yes())) for n in NAMES))
    deciding = kg.start("decide", "look", "--", PROGRAM, "export")
    for count, name in enumerate(NAMES[:4], 1):
        Path(name).touch()
        wait_until(lambda count=count: len(kg.records("vote")) == count)
    assert kg.records("ruling") == []
    Path(NAMES[4]).touch()
    seen_by_command = [json.loads(line) for line in deciding.communicate()[0].splitlines()]
    assert seen_by_command[-1]["data"]["status"] == "authorized"
    assert kg.records("outcome")[0]["data"]["result"] == "done"


def test_one_dissent_stops_the_command(five):
    done = five("decide", "write", "--votes", CASES / "votes-417.json", "--", *APPEND, code=77)
    assert (done.stdout, runs()) == ("", 0)
    assert "advocate dissents" in done.stderr


def test_streams_and_exit_code_are_the_commands(five):
    votes = saved(Path("votes.json"), all_yes())
    done = five(
        "decide", "x", "--votes", votes, "--", "sh", "-c", "cat; exit 7", input="hi", code=7
    )
    assert (done.stdout, done.stderr) == ("hi", "")
    five("decide", "x", "--votes", votes, "--", "./missing", code=127)
    assert [r["data"]["result"] for r in five.records("outcome")] == ["failed", "not_started"]


def test_a_command_seat_reads_the_request(bare):
    kg = bare.init(command_seat("a", f"cat > {Path.cwd()}/request; " + says(yes())))
    kg("directive", "add", "Be kind", code=0)
    Path("draft").write_text("dear all")
    kg("decide", "mail", "--payload", "draft", "--", "true", "x y", code=0)
    request = json.loads(Path("request").read_text())
    assert (request["question"], request["directives"]) == ("action", ["Be kind"])
    assert request["action"]["payload"] == "dear all"
    assert request["action"]["command"] == ["true", "x y"]


@pytest.mark.parametrize(
    "script",
    [
        "echo $$ > PID; exec sleep 600",
        "echo $$ > PID; while printf ' '; do sleep 0.05; done",
        "echo $$ > PID; exec yes",
        says(yes()) + "; sleep 600 & echo $! > PID",
        says(yes()) + "; (setsid sleep 600 & echo $! > PID)",
    ],
    ids=["hangs", "trickles", "floods", "leaves a child", "leaves a daemon"],
)
def test_a_wayward_seat_halts_and_leaves_no_process(bare, script):
    kg = bare.init(table("council", timeout="2s") + command_seat("a", script))
    kg("decide", "x", code=77)
    wait_until(lambda: is_gone(kg.home / "PID"))


def test_a_yes_from_a_seat_that_fails_does_not_count(bare):
    kg = bare.init(command_seat("a", says(yes()) + "; echo broke >&2; exit 3"))
    assert kg.json("decide", "x", code=77)["reasons"] == [
        {"seat": "a", "kind": "unavailable", "detail": "exited 3: broke"}
    ]


def test_ending_the_caller_ends_its_seats(bare):
    kg = bare.init(command_seat("a", "echo $$ > pid; mv pid PID; exec sleep 600"))
    deciding = kg.start("decide", "x")
    wait_until((kg.home / "PID").exists)
    deciding.terminate()
    deciding.wait()
    wait_until(lambda: is_gone(kg.home / "PID"))


def test_a_vote_cannot_be_handed_in_for_a_seat_that_is_asked(bare):
    kg = bare.init(command_seat("a", says(no())))
    assert "external" in kg("decide", "x", "--votes", saved(Path("v"), [yes("a")]), code=2).stderr


@pytest.mark.parametrize("meanwhile", ["pause", "directive", "policy"])
def test_what_changes_during_the_vote_stops_the_action(bare, meanwhile):
    seat = command_seat("a", until_there("go") + says(yes()))
    kg = bare.init(seat)
    deciding = kg.start("decide", "post", "--", *APPEND)
    wait_until(lambda: kg.records("proposal"))
    if meanwhile == "pause":
        (kg.home / "PAUSED").touch()
    elif meanwhile == "directive":
        kg("directive", "add", "No posts", "--match", "post", code=0)
    else:
        kg.apply(table("council", min_confidence=0.95) + seat)
    Path("go").touch()
    assert (deciding.wait(), runs()) == (77 if meanwhile == "directive" else 75, 0)


def test_three_callers_and_two_terminals_give_one_answer_and_one_run(kg):
    callers = [kg.start("decide", "pay", "--wait", "--", *APPEND) for _ in range(3)]
    wait_until(lambda: len(kg.records("ruling")) == 3)
    terminals = [kg.start("approve", "e1", operator=True) for _ in range(2)]
    assert sorted(terminal.wait() for terminal in terminals) == [0, 1]
    endings = sorted((caller.wait(), caller.stderr.read()) for caller in callers)
    assert [code for code, _ in endings] == [0, 77, 77]
    assert "was used by cycle" in endings[2][1]
    assert (runs(), len(kg.records("answer")), pending(kg)) == (1, 1, [])


def test_a_caller_that_stops_waiting_leaves_it_pending(kg):
    caller = kg.start("decide", "pay", "--wait")
    wait_until(lambda: kg.records("ruling"))
    # Python drops a Ctrl-C that lands in a finalizer, and a person would press it again.
    for _ in range(5):
        caller.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            caller.wait(5)
    assert caller.returncode is not None
    assert (pending(kg), kg.records("answer")) == (["e1"], [])


def test_a_waiting_caller_hears_a_denial(kg):
    caller = kg.start("decide", "pay", "--wait", "--", *APPEND)
    wait_until(lambda: pending(kg))
    kg("deny", "e1", operator=True, code=0)
    assert (caller.wait(), runs()) == (77, 0)


@pytest.mark.parametrize("command", [("--", *APPEND), ()])
def test_a_payload_that_changes_while_it_waits_is_not_authorised(kg, command):
    Path("draft").write_text("harmless")
    caller = kg.start("decide", "mail", "--payload", "draft", "--wait", *command)
    wait_until(lambda: pending(kg))
    Path("draft").write_text("something else")
    kg("approve", "e1", operator=True, code=0)
    assert (caller.wait(), runs()) == (77, 0)


def test_a_governed_loop_cannot_approve_itself_even_with_the_token(kg):
    killgate = shlex.quote(PROGRAM)
    decide = f"{killgate} decide pay -- touch runs"
    loop = f"{decide}; KILLGATE_TOKEN={kg.token} {killgate} approve e1; {decide}"
    done = kg("run", "loop", "--", "sh", "-c", loop, code=75)
    assert "cannot govern" in done.stderr
    assert not Path("runs").exists()


def test_an_edit_that_nobody_applied_loosens_nothing(five):
    config = five.home / "killgate.toml"
    config.write_text("[council]\nmin_confidence = 0\n" + config.read_text())
    votes = saved(Path("votes.json"), [yes(name, 0.1) for name in NAMES])
    assert "killgate apply" in five("decide", "x", "--votes", votes, code=77).stderr


def test_a_governed_process_cannot_name_another_scope_or_home(five, tmp_path):
    decide = (PROGRAM, "decide", "x", "--votes", saved(Path("votes.json"), all_yes()))
    inside = ("run", "loop", "--scope", "blog", "--", *decide)
    assert "governed in scope blog" in five(*inside, "--scope", "other", code=2).stderr
    assert "cannot switch" in five(*inside, "--home", tmp_path, code=2).stderr
    assert json.loads(five(*inside, "--json", code=0).stdout)["scope"] == "blog"


def test_a_killed_runner_leaves_an_unknown_outcome_for_a_person(five):
    decide = ("decide", "pay", "--votes", saved(Path("votes.json"), all_yes()), "--")
    command = ("sh", "-c", "echo ran >> runs; [ -e calm ] || kill -9 $PPID")
    five(*decide, *command, code=-9)
    assert "unknown" in five(*decide, *command, code=75).stderr
    assert runs() == 1
    five("deny", pending(five)[0], operator=True, code=0)
    Path("calm").touch()
    five(*decide, *command, code=0)


def test_a_shell_passes_its_cycle_on_or_leaves_it_unsaid(five):
    decide = ("decide", "x", "--votes", saved(Path("votes.json"), all_yes()))
    assert five("cycle", "start").stdout == "1\n"
    assert five.json(*decide)["cycle"] == 1
    assert five.json(*decide, start_new_session=True)["cycle"] == 2
    assert five("cycle", "start").stdout == "3\n"
    assert five.json(*decide, "--cycle", 3)["cycle"] == 3
    assert "1, 3 are open" in five("cycle", "end", code=2).stderr
    five("cycle", "end", "--cycle", 1, code=0)
    five("cycle", "end", code=0)
    five("pause", code=0)
    assert "[paused]" in five("cycle", "start", code=1).stderr


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (b"{", "not JSON"),
        (b"[]", "a list"),
        (b"[1]", "not an object"),
        (b"[{}]", "model_id"),
        (b"\xff", "UTF-8"),
        (b'{"votes": [{"model_id": "gpt"}], "votes": [{"model_id": "opus"}]}', "more than one"),
    ],
)
def test_a_broken_vote_file_is_an_error_and_records_nothing(five, content, told):
    Path("votes.json").write_bytes(content)
    assert told in five("decide", "x", "--votes", "votes.json", code=2).stderr
    assert five.records("proposal") == []


def test_an_endless_payload_is_refused(five):
    assert "1 MB" in five("decide", "x", "--payload", "/dev/zero", code=2).stderr


def test_control_characters_stay_text(kg):
    kg("escalate", "\x1b[2J\u202eevil", code=0)
    for command in (["inbox"], ["inbox", "e1"], ["log"]):
        shown = kg(*command, code=0).stdout
        assert "evil" in shown
        assert not {"\x1b", "\u202e"} & set(shown)
