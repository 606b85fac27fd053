"""The installed program in a real pseudo-terminal."""

import base64
import os
import pty
import re
import signal

import pytest

from support.council import CASES
from support.shell import PROGRAM
from support.terminal import Terminal
from support.waiting import wait_until


def console(kg, *options, **env):
    return Terminal([PROGRAM, *options], kg.environment(**env))


def on_purpose(terminal, *keys):
    for key in keys:
        terminal.listen(1 / 3)
        terminal.type(key)


def raw_output(terminal, keys, pattern):
    """The bytes that follow some keys, once they match."""
    terminal.type(keys)

    def output():
        terminal.listen(0.05)
        return b"".join(chunk for _, chunk in terminal._unread)

    wait_until(lambda: re.search(pattern, output()))
    return output()


def test_without_a_terminal_it_says_so(kg):
    assert "needs a terminal" in kg(code=2).stderr


def test_a_dropped_connection_ends_it_and_changes_nothing(kg):
    kg("escalate", "buy credits")
    before = kg.records()
    with console(kg) as terminal:
        terminal.seen("buy credits")
        terminal.type("a")
        terminal.seen("Approve e1?")
        terminal.hang_up()
        assert terminal.process.wait(10) == 128 + signal.SIGHUP
    assert kg.records() == before
    assert kg("check").returncode == 0
    assert not os.listdir(kg.home / "bells")


def test_a_dead_terminal_ends_it_even_with_no_signal(kg):
    near, far = pty.openpty()
    streams = {"stdin": far, "stdout": far, "stderr": far}
    process = kg.start(env={"TERM": "xterm"}, start_new_session=True, **streams)
    os.close(far)
    while b"killgate" not in os.read(near, 1 << 16):
        pass
    os.close(near)
    assert process.wait(10) == 128 + signal.SIGHUP


def test_sigterm_ends_it_and_gives_the_terminal_back(kg):
    with console(kg) as terminal:
        terminal.seen("Nothing waits")
        terminal.process.terminate()
        raw_output(terminal, "", rb"\x1b\[\?1049l")
        assert terminal.exit_code() == 128 + signal.SIGTERM


def test_sigterm_ends_it_when_nobody_reads_its_output(kg):
    with console(kg) as terminal:
        terminal.seen("Nothing waits")
        terminal.type("t" * 60)  # each repaints the whole screen
        wait_until((kg.home / "console.toml").exists)
        terminal.process.terminate()
        assert terminal.process.wait(60) == 128 + signal.SIGTERM


def test_a_terminal_is_enough_to_approve_and_q_changes_nothing(kg):
    kg("escalate", "buy credits")
    with console(kg) as terminal:
        terminal.seen("buy credits")
        on_purpose(terminal, "a", "y")
        terminal.seen("e1 approved")
        before = kg.records()
        terminal.type("q")
        assert terminal.exit_code() == 0
    assert kg.records() == before


STRAY = ("okay", "ay", "deny", "busy day", "all\r", "done\r", "e\r", "e2h\r", "uy", "a\t\r", "dy")


@pytest.mark.parametrize("gap", [0, 0.1], ids=["in one burst", "at ten keys a second"])
def test_stray_typing_answers_resumes_and_extends_nothing(kg, gap):
    kg("escalate", "buy credits")
    kg("pause")
    before = kg.records()
    with console(kg) as terminal:
        terminal.seen("buy credits")
        for words in STRAY:
            for keys in words if gap else [words]:
                terminal.type(keys)
                terminal.listen(gap)
            on_purpose(terminal, "\x1b")
            terminal.listen(1 / 3)
        on_purpose(terminal, "a", "\x1b[200~y\x1b[201~", "\x1b", "7")
        terminal.seen("Ledger ─")
        assert kg.records() == before
        on_purpose(terminal, "a", "y")
        terminal.seen("e1 approved")


def test_a_word_and_then_enter_after_a_thought_extends_nothing(kg):
    kg("escalate", "buy credits")
    before = kg.records()
    with console(kg) as terminal:
        terminal.seen("buy credits")
        on_purpose(terminal, "move", "\r", "\x1b", "oka", "y", "q")
        assert terminal.exit_code() == 0
    assert kg.records() == before


@pytest.mark.parametrize("words", ["help", "apple", "up"])
def test_p_pauses_even_in_the_middle_of_a_word(kg, words):
    kg("escalate", "buy credits")
    with console(kg) as terminal:
        terminal.seen("buy credits")
        terminal.type(words)
        terminal.seen("■ PAUSED")


def test_signs_and_arrows_work_as_a_terminal_sends_them(kg):
    kg("import", CASES / "history-838.jsonl", code=0)
    with console(kg) as terminal:
        for keys, words in (
            ("", "cycle 838"),
            ("r[[]", "cycle 837"),
            ("++-", "stopped 2×"),
            (">><", "floor 0.75"),
            ("\x1b[C", "cycle 838"),
            ("/417\r", "5 found"),
            (":", "Commands"),
        ):
            terminal.type(keys)
            terminal.seen(words)


def test_esc_and_p_that_arrive_together_leave_the_filter_and_pause(kg):
    with console(kg) as terminal:
        terminal.seen("Nothing waits")
        terminal.type("/refund\x1bp")
        terminal.seen("■ PAUSED")


def test_esc_alone_is_a_key_and_a_byte_that_is_not_utf8_ends_nothing(kg):
    with console(kg) as terminal:
        terminal.seen("Nothing waits")
        terminal.type("/caf\udce9 ")
        terminal.seen("caf\ufffd")
        terminal.type("\x1b")
        terminal.seen("p pause")


def test_a_countdown_ticks_in_its_place(kg):
    kg("escalate", "buy credits", "--deadline", "59s")
    with console(kg) as terminal:
        terminal.seen("expires in")
        [before] = (line for line in terminal.text().split("\n") if "expires in" in line)
        terminal.until(lambda screen: before not in screen)
        [after] = (line for line in terminal.text().split("\n") if "expires in" in line)
        assert after.startswith("│ e1  buy credits")


def test_a_pause_shows_behind_an_open_dialog(kg):
    with console(kg) as terminal:
        terminal.seen("Nothing waits")
        terminal.type("?")
        terminal.seen("On this screen")
        terminal.type("p")
        terminal.seen("■ PAUSED")
        assert "On this screen" in terminal.text()


def test_a_governed_console_can_pause_and_cannot_approve(kg):
    kg("escalate", "buy credits")
    with console(kg, "run", "agent", "--", PROGRAM) as terminal:
        terminal.seen("buy credits")
        on_purpose(terminal, "a", "y")
        terminal.seen("governed")
        terminal.type("Pfleet\r")
        terminal.seen("PAUSED fleet")
        terminal.type("q")
        assert terminal.exit_code() == 0
    assert not kg.records("answer")


def test_copy_goes_through_the_terminal(kg):
    kg("escalate", "buy credits")
    with console(kg) as terminal:
        terminal.seen("buy credits")
        pattern = rb"\x1b\]52;c;([^\a]+)\a"
        copied = re.search(pattern, raw_output(terminal, "5c", pattern))[1]
    assert b"buy credits" in base64.b64decode(copied)


@pytest.mark.parametrize("no_color", [True, False])
def test_no_color_sends_no_colour(kg, no_color):
    with console(kg, **({"NO_COLOR": "1"} if no_color else {})) as terminal:
        terminal.seen("Nothing waits")
        output = raw_output(terminal, "/x\r?", b"On this screen")
    assert bool(re.search(rb"\x1b\[[\d;]*(?<!\d)(?:[34][0-8]|9[0-7])[;m]", output)) != no_color


def test_a_sigcont_such_as_a_hang_up_brings_starts_nothing_that_outlives_q(kg):
    with console(kg) as terminal:
        terminal.seen("Nothing waits")
        terminal.process.send_signal(signal.SIGCONT)
        terminal.type("6")
        terminal.seen("Routines")
        terminal.type("q")
        assert terminal.exit_code(15) == 0
