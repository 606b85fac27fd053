"""Run a job under the lever.

The wrapper stays the job's parent, in its process group, and is never stopped itself: a shell
that saw its child stop would take the terminal back.
"""

import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from killgate.core.home import Home
from killgate.lever import control, flag_writer, flags, launch, processes, registry, signals, trees
from killgate.lever.policy_copy import OnPause
from killgate.lever.processes import Process
from killgate.lever.registry import Job
from killgate.lever.secrets import child_environment

_TICK = 0.2  # `pause` and `resume` act on the job themselves; this is for `touch` and `rm`


def supervise(
    home: Home,
    argv: Sequence[str],
    *,
    name: str,
    scope: str | None,
    on_pause: OnPause = "freeze",
    exempt: str | None = None,
    also: str | None = None,
    is_routine: bool = False,
) -> int | None:
    """The job's exit code, or minus the signal that ended it. None if a pause kept it unstarted.

    It obeys the scope in `also` as well. Raises OSError if it cannot be started. Call it from the
    main thread.
    """
    obeyed = tuple(dict.fromkeys((*flags.obeyed(scope), *flags.obeyed(also))))
    job = Job(_itself(os.getpid()), (), name, scope, obeyed, on_pause, exempt, time.time())
    if control.holds_over(home, job) and not exempt:
        return None
    # `decide` may have started a process to deliver notices, and those leave during a pause too.
    earlier = (seen.process for seen in processes.everything() if seen.parent == job.wrapper.pid)
    job = job._replace(outsiders=tuple(earlier))
    with signals.Mailbox() as mailbox, ExitStack() as cleanup:
        launch.adopt_orphans(True)
        cleanup.callback(launch.adopt_orphans, False)
        child = launch.Child(argv, child_environment(home, scope), mailbox.hand_over)
        cleanup.callback(child.close)
        job = job._replace(roots=(_itself(child.pid),), owes_history=is_routine)
        # Register, then check; `pause` writes, then lists. So one of the two sees the other.
        registry.enter(home, job)
        cleanup.callback(_deregister, home, job)
        if control.order(home, job):
            child.turn_back()
            return None
        child.let_through()
        return _Minder(home, job, child.pid, mailbox).until_exit()


def exit_like(code: int) -> int:
    """End as the job ended: return its exit code, or die of its signal."""
    if code >= 0:
        return code
    import resource

    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would overwrite the job's
    with suppress(OSError):  # SIGKILL has no handler to reset
        signal.signal(-code, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [-code])
    os.kill(os.getpid(), -code)
    return 128 - code


class _Minder:
    def __init__(self, home: Home, job: Job, pid: int, mailbox: signals.Mailbox) -> None:
        self._home, self._job, self._pid, self._mailbox = home, job, pid, mailbox
        self._frozen: list[Process] = []

    def until_exit(self) -> int:
        due = time.monotonic() + _TICK
        while (code := self._reap()) is None:
            received = self._mailbox.wait(max(0.001, due - time.monotonic()))
            # A pause that stops many jobs must not have to share the CPU with all their wrappers.
            if received and received.number == signal.SIGCHLD and time.monotonic() < due:
                continue
            due = time.monotonic() + _TICK
            if received and received.number in signals.PASSED_ON:
                self._pass_on(received)
            with signals.not_suspended(), suppress(OSError):  # the next tick tries again
                self._follow_flags()
        return code

    def _reap(self) -> int | None:
        while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
            if reaped[0] == self._pid:
                return os.waitstatus_to_exitcode(reaped[1])
        return None

    def _pass_on(self, received: signals.Received) -> None:
        number = received.number
        if number in signals.ENDING and not self._mailbox.was_ignored(number) and self._is_frozen():
            control.end(self._home, [self._job], number)
            self._job.roots[0].send(number)  # the watch is spared by that, and must still hear it
        elif not (received.from_terminal and _shares_our_group(self._pid)):
            self._job.roots[0].send(number)

    def _follow_flags(self) -> None:
        home, job = self._home, self._job
        order = control.order(home, job)
        if order == "end" or control.is_ending(home, job):
            control.end(home, [job])
        elif order == "freeze":
            if not (self._frozen and all(map(_is_stopped, self._frozen))):
                self._freeze()
        elif order is None and self._is_frozen() and control.thaws_unasked(home, job):
            self._frozen = []
            with flag_writer.flags_lock(home):
                control.thaw(home, [job])

    def _freeze(self) -> None:
        members = trees.Forest().members([self._job])
        if not all(seen.stopped for seen in members):
            control.enforce(self._home, [self._job])
            members = trees.Forest().members([self._job])
        self._frozen = [seen.process for seen in members]

    def _is_frozen(self) -> bool:
        marked = registry.marked_at(self._home, self._job, "frozen")
        return bool(marked) or any(map(_is_stopped, self._frozen))


def _deregister(home: Home, job: Job) -> None:
    """What the job left running in the background stays listed, so that `pause` reaches it."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        registry.leave(home, job)
        return
    with signals.not_suspended():
        (control.end if control.is_ending(home, job) else control.enforce)(home, [job])
    if left := tuple(seen.process for seen in trees.Forest().members([job])):
        registry.enter(home, job._replace(roots=left, owes_history=False))
    else:
        registry.leave(home, job)


def _itself(pid: int) -> Process:
    if process := processes.identify(pid):
        return process
    raise OSError(f"Cannot look at process {pid}, so it could not be frozen. Is /proc mounted?")


def _is_stopped(process: Process) -> bool:
    seen = processes.look(process.pid)
    return seen is not None and seen.process == process and seen.stopped


def _shares_our_group(pid: int) -> bool:
    seen = processes.look(pid)
    return seen is None or seen.group == os.getpgrp()
