"""Real jobs for the lever's tests, and a look at their processes from outside."""

import os
import pty
import select
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from support.waiting import wait_until


class Jobs:
    def __init__(self, kg):
        self._kg = kg
        self._seen = []
        self._terminals = []

    def start(self, name="job", *options, script="echo $$ > {pid}; exec sleep 600", **more):
        """The wrapper, and the process whose pid the script writes."""
        file = Path(f"{name}.pid").absolute()
        wrapper = self._kg.start(
            "run", name, *options, "--", "sh", "-c", script.format(pid=file), **more
        )
        return wrapper, self.named_in(file)

    def named_in(self, file):
        file = Path(file)
        wait_until(lambda: file.exists() and file.read_text().endswith("\n"))
        self._seen.append(process := psutil.Process(int(file.read_text())))
        file.unlink()
        return process

    def in_terminal(self, *argv):
        self._terminals.append(terminal := Terminal(argv, self._kg.environment()))
        return terminal

    def end(self):
        for terminal in self._terminals:
            with suppress(psutil.NoSuchProcess):
                self._seen += [*terminal.process.children(recursive=True), terminal.process]
            os.close(terminal.descriptor)
        for process in self._seen:
            with suppress(psutil.NoSuchProcess):
                process.kill()


class Terminal:
    def __init__(self, argv, environment):
        self.descriptor, far_end = pty.openpty()
        take = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
        self.process = psutil.Popen(
            [sys.executable, "-c", take, *argv], stdin=far_end, env=environment
        )
        os.close(far_end)
        self.shown = ""

    def type(self, text):
        os.write(self.descriptor, text.encode())

    def expect(self, text):
        def has_shown():
            with suppress(OSError):
                if select.select([self.descriptor], [], [], 0)[0]:
                    self.shown += os.read(self.descriptor, 65536).decode()
            return text in self.shown

        wait_until(has_shown)


def is_frozen(process):
    return process.status() == psutil.STATUS_STOPPED


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def names(listed):
    return [entry["name"] for entry in listed]
