"""Keep the end of a routine's output, while the output goes where it went before.

- A file is left to the job, and its end is read back afterwards.
- A pipe or socket is fed by a relay process, which remembers the last of what it passed on. It is
  a process of its own so that the job, and whatever it leaves running, can outlive the wrapper.
- A terminal is left alone, and so is a standard output that is thrown away. Discarded errors are
  relayed, since nobody else would see them.
"""

import fcntl
import os
import select
import signal
import stat
import sys
import time
from contextlib import suppress
from typing import NoReturn

from killgate.lever import processes

_STDOUT, _STDERR = 1, 2
_TAIL_BYTES = 16 * 1024  # of each stream
_PIPE_BYTES = 1024 * 1024
_BUSY_BYTES = 32 * 1024  # with so much waiting, the job is printing in bulk
_EXIT_SECONDS = 0.2
_GATHER_SECONDS = 0.0002  # lets bulk output gather, since each pass costs the same


class OutputTail:
    """Set up before the job starts. `redirect` runs in its process, and `collect` after it."""

    def __init__(self) -> None:
        self.relay_pid: int | None = None
        self._files: dict[int, int] = {}  # by descriptor, the file's size at the start
        self._writers: dict[int, int] = {}  # by the job's descriptor, the pipe that replaces it
        self._requests = self._replies = -1
        with suppress(OSError):  # the job then runs with its own streams, and nothing is kept
            self._set_up()

    def redirect(self) -> None:
        """Point the job's streams at the relay."""
        for stream, writer in self._writers.items():
            os.dup2(writer, stream)

    def hand_over(self) -> None:
        """Close our copies of the job's pipes, so that the relay sees when the job is done."""
        for writer in set(self._writers.values()):
            os.close(writer)
        self._writers = dict.fromkeys(self._writers, -1)

    def collect(self) -> bytes:
        """Wait until all that the job wrote has been passed on, and return the end of it."""
        tails = [_end_of_file(stream, start) for stream, start in self._files.items()]
        if self.relay_pid:
            for descriptor in {*self._writers.values(), self._requests} - {-1}:
                os.close(descriptor)
            with open(self._replies, "rb") as replies:
                is_done, relayed = replies.read(1) == b"1", replies.read()
            tails.insert(0 if _STDOUT in self._writers else len(tails), relayed)
            with suppress(ChildProcessError):
                os.waitpid(self.relay_pid, 0 if is_done else os.WNOHANG)
        return b"".join(map(_with_newline, tails))

    def let_relay_exit(self) -> None:
        """Wait a moment for that, which saves the wrapper a search for what the job left behind."""
        if self.relay_pid and select.select([self._replies], [], [], _EXIT_SECONDS)[0]:
            with suppress(ChildProcessError):
                os.waitpid(self.relay_pid, 0)

    def _set_up(self) -> None:
        # With a standard stream closed, one of our pipes would take its place.
        _, out, errors = (os.fstat(stream) for stream in (0, _STDOUT, _STDERR))
        is_shared = os.path.samestat(out, errors)
        routes: list[tuple[int, ...]] = []  # streams that share a pipe, and so keep their order
        for streams in [(_STDOUT, _STDERR)] if is_shared else [(_STDOUT,), (_STDERR,)]:
            status = os.fstat(streams[0])
            if stat.S_ISREG(status.st_mode):
                self._files[streams[0]] = status.st_size
            elif stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode):
                routes.append(streams)
            elif _STDERR in streams and os.path.samestat(status, os.stat(os.devnull)):
                routes.append((_STDERR,))
        if routes:
            self._start_relay(routes)

    def _start_relay(self, routes: list[tuple[int, ...]]) -> None:
        pipes = {streams: os.pipe() for streams in routes}
        requests, self._requests = os.pipe()
        self._replies, replies = os.pipe()
        # The relay blocks every signal for good: it must pass on a stopped job's last words.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self.relay_pid = os.fork()
            if self.relay_pid == 0:
                readers = {streams[0]: reader for streams, (reader, _) in pipes.items()}
                _run_relay(readers, requests, replies)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for streams, (reader, writer) in pipes.items():
            os.close(reader)
            self._writers.update(dict.fromkeys(streams, writer))
        os.close(requests)
        os.close(replies)


class _Copier:
    """Copies one pipe to one of the wrapper's streams, in the relay."""

    def __init__(self, source: int, target: int) -> None:
        self.tail = b""
        self.is_done = False
        self._source, self._target = source, target
        self._can_splice = sys.platform == "linux"
        self._is_enlarged = False

    def copy_until(self, request: int | None) -> None:
        """Copy until the job's output ends, or `request` is readable and what waited is copied."""
        events = select.poll()
        events.register(self._source, select.POLLIN)
        events.register(self._target, 0)  # to hear at once that its reader has gone
        if request is not None:
            events.register(request, select.POLLIN)
        try:
            while not self.is_done:
                ready = dict(events.poll())
                if ready.get(self._target, 0) & (select.POLLERR | select.POLLHUP):
                    raise BrokenPipeError
                copied = self._copy_waiting()
                if ready.get(self._source, 0) & select.POLLHUP:
                    self._finish()
                elif request in ready:
                    return
                elif copied >= _BUSY_BYTES:
                    self._make_room()
        except OSError:  # closing the pipe gives the job the SIGPIPE that it would have had
            self._finish()

    def _copy_waiting(self) -> int:
        """Copy all that is in the pipe. Only the last of it passes through our memory."""
        import termios

        answer = fcntl.ioctl(self._source, termios.FIONREAD, bytes(4))
        waiting = left = int.from_bytes(answer, sys.byteorder)
        while left:
            if self._can_splice and left > _TAIL_BYTES:
                left -= self._splice(left - _TAIL_BYTES)
                continue
            chunk = os.read(self._source, left)
            left -= len(chunk)
            self.tail = (self.tail + chunk)[-_TAIL_BYTES:]
            self._write(chunk)
        return waiting

    def _splice(self, count: int) -> int:
        if sys.platform == "linux":
            with suppress(OSError):  # `_write` meets the same error, if it is a real one
                return os.splice(self._source, self._target, count)
        self._can_splice = False
        return 0

    def _write(self, chunk: bytes) -> None:
        while chunk:
            try:
                chunk = chunk[os.write(self._target, chunk) :]
            except BlockingIOError:
                select.select([], [self._target], [])

    def _make_room(self) -> None:
        """Enlarge the pipes for bulk output. A user may have only so many large ones."""
        if sys.platform == "linux" and not self._is_enlarged:
            self._is_enlarged = True
            for pipe in (self._source, self._target):
                with suppress(OSError):
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        time.sleep(_GATHER_SECONDS)

    def _finish(self) -> None:
        self.is_done = True
        os.close(self._source)
        os.close(self._target)


def _run_relay(readers: dict[int, int], requests: int, replies: int) -> NoReturn:
    """Copy until the wrapper closes `requests`, send it the tails, and copy on to the end."""
    try:
        kept = {*readers, *readers.values(), requests, replies}
        for descriptor in {int(name) for name in os.listdir("/dev/fd")} - kept:
            with suppress(OSError):  # it may be a lock, which must not outlast the job
                os.close(descriptor)
        copiers = [_Copier(source, target) for target, source in readers.items()]
        _side_by_side(copiers, requests)
        with suppress(OSError), open(replies, "wb") as wrapper:
            wrapper.write(b"1" if all(copier.is_done for copier in copiers) else b"0")
            wrapper.writelines(_with_newline(copier.tail) for copier in copiers)
        _side_by_side(copiers, None)
    finally:
        os._exit(0)


def _side_by_side(copiers: list[_Copier], request: int | None) -> None:
    """Use a thread for each, so that a stream whose reader has stalled does not hold the other."""
    import threading

    threads = [threading.Thread(target=copier.copy_until, args=[request]) for copier in copiers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def _end_of_file(stream: int, start: int) -> bytes:
    """Read back the last of what was added to a file. Only Linux can open it again to read."""
    if not processes.HAS_PROC:
        return b""
    try:
        with open(f"/proc/self/fd/{stream}", "rb") as file:
            size = os.fstat(stream).st_size
            file.seek(max(start if start <= size else 0, size - _TAIL_BYTES))
            return file.read(_TAIL_BYTES)
    except OSError:
        return b""


def _with_newline(tail: bytes) -> bytes:
    return tail + b"\n" if tail and not tail.endswith(b"\n") else tail
