import os
import pty


def test_log_fits_a_terminal_and_is_whole_in_a_pipe(kg):
    kg("escalate", "why " * 40, code=0)
    screen, terminal = pty.openpty()
    kg.start("log", "--kind", "escalation", stdout=terminal, env={"COLUMNS": "80"}).wait(30)
    [line] = os.read(screen, 4096).decode().splitlines()
    os.close(screen)
    os.close(terminal)
    assert (len(line), line[-1]) == (80, "…")
    assert len(kg("log", "--kind", "escalation").stdout) > 160
