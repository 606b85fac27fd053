"""A program in a real pseudo-terminal, and the screen that it draws."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from collections import deque
from contextlib import suppress

import pyte


class Terminal:
    def __init__(self, command, env, columns=80, rows=24):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self._screen = pyte.Screen(columns, rows)
        self._stream, self._unread = pyte.ByteStream(self._screen), deque()
        self.began = self._drawn_at = time.monotonic()
        self.process = subprocess.Popen(
            command,
            env={**env, "TERM": "xterm-256color", "LANG": "C.UTF-8"},
            preexec_fn=lambda: os.login_tty(slave),
            pass_fds=[slave],
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            self._master = None

    def type(self, keys):
        os.write(self._master, os.fsencode(keys))

    def listen(self, seconds):
        """Output is only timed here, and drawn later, so that drawing delays no reading."""
        ends = time.monotonic() + seconds
        while (left := ends - time.monotonic()) > 0:
            if select.select([self._master], [], [], left)[0]:
                with suppress(OSError):
                    self._unread.append((time.monotonic(), os.read(self._master, 1 << 16)))

    def text(self):
        columns, rows = range(self._screen.columns), range(self._screen.lines)
        return "\n".join("".join(self._screen.buffer[y][x].data for x in columns) for y in rows)

    def seen(self, words, seconds=60):
        """When the output arrived that put `words` on the screen."""
        return self.until(lambda screen: words in screen, seconds, repr(words))

    def until(self, condition, seconds=60, what="it"):
        gives_up = time.monotonic() + seconds
        while not condition(self.text()):
            while not self._unread:
                assert time.monotonic() < gives_up, f"never saw {what} in:\n{self.text()}"
                self.listen(0.25)
            self._drawn_at, output = self._unread.popleft()
            self._stream.feed(output)
        return self._drawn_at

    def exit_code(self, seconds=60):
        gives_up = time.monotonic() + seconds
        while self.process.poll() is None:
            assert time.monotonic() < gives_up, f"it did not end:\n{self.text()}"
            self.listen(0.05)
        return self.process.returncode
