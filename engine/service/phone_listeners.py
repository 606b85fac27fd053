"""The watch's threads that wait on each phone's service, over connections that they open."""

import threading
from contextlib import suppress

from killgate.engine.notify import alarms
from killgate.engine.policy.settings import NtfyConfig, TelegramConfig
from killgate.engine.workspace.workspace import FAULTS, Workspace

_TIMEOUT = 600.0  # seconds on one connection, after which changed secrets are noticed
_LONGEST_BACK_OFF = 60.0
_FAILURES_TO_ALARM = 2  # a connection that drops once is ordinary


class PhoneListeners:
    """Keeps one listener running for each phone in the policy."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._stops: dict[NtfyConfig | TelegramConfig, threading.Event] = {}

    def follow_policy(self) -> None:
        """Start and stop listeners, so that they match the policy in force."""
        workspace = self._workspace
        with suppress(*FAULTS):  # the watch reports an outage, and those that run go on
            reader = workspace.read()
            wanted = workspace.policy(reader).notify.phones
            for config in self._stops.keys() - wanted.values():
                self._stops.pop(config).set()
            for name, config in wanted.items():
                if config not in self._stops:
                    stop = self._stops[config] = threading.Event()
                    arguments = (name, config, stop)
                    threading.Thread(target=self._listen, args=arguments, daemon=True).start()
            for name in set(alarms.names_under(reader, self._alarm(""))) - wanted.keys():
                self._keep_alarm(name, "")

    def close(self) -> None:
        """Tell every listener to stop."""
        for stop in self._stops.values():
            stop.set()

    def _listen(
        self, name: str, config: NtfyConfig | TelegramConfig, stop: threading.Event
    ) -> None:
        # A watch with no phone need not load an HTTP client.
        from killgate.engine.notify import phones
        from killgate.engine.notify.phone import OverQuotaError
        from killgate.engine.notify.telegram import AnotherPollerError
        from killgate.engine.service.phone_answers import PhoneAnswers

        workspace, answers, failures = self._workspace, None, 0
        is_proved = False  # until it is, a poll is short, so that an old alarm is soon cleared
        while not stop.is_set():
            try:
                phone = phones.connect(workspace.secrets, config)
                if answers is None or answers.phone.key != phone.key:
                    answers = PhoneAnswers(workspace, phone)
                answers.collect(_TIMEOUT if is_proved else 1, is_wanted=lambda: not stop.is_set())
                failures, is_proved = 0, True
                self._keep_alarm(name, "")
            except Exception as error:
                if isinstance(error, AnotherPollerError) and workspace.ledger.backend.shared:
                    stop.wait(_LONGEST_BACK_OFF)  # another host's watch is taking the answers
                    continue
                failures, is_proved = failures + 1, False
                is_over_quota = isinstance(error, OverQuotaError)
                if (failures >= _FAILURES_TO_ALARM or is_over_quota) and not stop.is_set():
                    cause = error if isinstance(error, FAULTS) else f"internal error: {error!r}"
                    self._keep_alarm(name, f"Answers from {name} are not being taken: {cause}")
                back_off = min(2.0 ** min(failures - 1, 10), _LONGEST_BACK_OFF)
                stop.wait(error.retry_after if isinstance(error, OverQuotaError) else back_off)

    def _keep_alarm(self, name: str, text: str) -> None:
        with suppress(*FAULTS):
            sounds = alarms.record_of(self._workspace.read(), self._alarm(name)) is not None
            if sounds != bool(text):
                with self._workspace.write() as tx:
                    alarms.sound_or_clear(tx, self._alarm(name), text)

    def _alarm(self, name: str) -> str:
        return f"phone:{self._workspace.node}:{name}"
