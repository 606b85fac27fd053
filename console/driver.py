"""Textual's terminal driver, mended for a program that stays open for days."""

import os
import select
import signal
from codecs import getincrementaldecoder

from textual._xterm_parser import XTermParser
from textual.constants import ESCAPE_DELAY
from textual.drivers.linux_driver import LinuxDriver


class SteadyDriver(LinuxDriver):
    def start_application_mode(self) -> None:
        # On SIGCONT, which every hang-up brings, Textual would start threads that outlive the app.
        for number in (signal.SIGCONT, signal.SIGTSTP):
            signal.signal(number, lambda *_: None)
        self._stopped, self._stop = os.pipe()
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def run_input_thread(self) -> None:
        """It sleeps until a key comes. Textual's polls, and dies of a byte that is not UTF-8."""
        parser, decode = XTermParser(), getincrementaldecoder("utf-8")("replace").decode
        patience: float | None = None
        while True:
            ready = select.select([self.fileno, self._stopped], [], [], patience)[0]
            if not ready:  # an Esc with nothing after it is the key itself
                messages, patience = parser.tick(), None
            elif self._stopped not in ready and (typed := os.read(self.fileno, 4096)):
                text, patience = decode(typed), ESCAPE_DELAY
                messages = parser.feed(text) if text else ()
            else:
                return
            for message in messages:
                self.process_message(message)

    def disable_input(self) -> None:
        os.write(self._stop, b".")
        super().disable_input()
