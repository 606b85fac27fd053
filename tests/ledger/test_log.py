import os
import pty

from support.council import CASES


def test_log_fits_a_terminal_and_is_whole_in_a_pipe(kg):
    kg("escalate", "why " * 40, code=0)
    screen, terminal = pty.openpty()
    kg.start("log", "--kind", "escalation", stdout=terminal, env={"COLUMNS": "80"}).wait(30)
    lines = os.read(screen, 4096).decode().splitlines()
    os.close(screen)
    os.close(terminal)
    assert 1 < len(lines) <= 4 and max(map(len, lines)) <= 80
    assert " ".join(lines).count("why") == 40
    assert len(kg("log", "--kind", "escalation").stdout) > 160


def test_the_limit_counts_the_lines_that_are_shown(kg):
    kg("import", CASES / "incidents.jsonl", code=0)  # it ends with a record that is not shown
    whole = kg("log").stdout.splitlines()
    for limit in (0, 1, 3):
        assert kg("log", "-n", limit).stdout.splitlines() == whole[len(whole) - limit :]
    assert kg("log", "-n", 2, "--json").stdout.splitlines() == kg("export").stdout.splitlines()[-2:]


def test_log_says_when_it_leaves_older_lines_out(kg):
    assert kg("log").stderr == ""
    for scope in "abcd":
        kg("import", CASES / "incidents.jsonl", "--scope", scope, code=0)
    shown = kg("log")
    assert len(shown.stdout.splitlines()) == 50
    assert "--since" in shown.stderr
