"""The engine in this process, on a real ledger and a clock that the test moves."""

import os
import time
from contextlib import contextmanager
from unittest import mock

from killgate.core.home import Home
from killgate.engine.gate.pipeline import Gate
from killgate.engine.gate.request import Request
from killgate.engine.maintenance import setup
from killgate.engine.parsing import toml_file
from killgate.engine.records import actions, escalations
from killgate.engine.records.thesis_spec import Spec
from killgate.engine.service.governed import Governed
from killgate.engine.service.operator import Caller, Operator
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import switch
from killgate.lever.flags import Hold


class Clock:
    def __init__(self, now=None):
        self.now = float(int(time.time())) if now is None else now

    def __call__(self):
        return self.now

    def advance(self, seconds=0, *, hours=0, days=0):
        self.now += seconds + 3600 * hours + 86400 * days


def read_thesis(path):
    return toml_file.load(path.read_text(), Spec, path)


class World:
    def __init__(self, path, config="", clock=None, store=""):
        self.store = store
        self.home, self.clock = Home(path), clock or Clock()
        path.mkdir(exist_ok=True)
        self.home.config.write_text(config + self.store)
        self.token = setup.initialise(self.home).token
        self.workspace = Workspace(self.home, clock=self.clock)
        self.gate = Gate(self.workspace)
        self.service = self._sharing_the_workspace(Governed(self.home, clock=self.clock))
        operator = Operator(self.home, Caller("token"), clock=self.clock)
        self.operator = self._sharing_the_workspace(operator)

    @contextmanager
    def as_operator(self):
        with mock.patch.dict(os.environ, KILLGATE_TOKEN=self.token):
            yield

    def apply(self, config):
        self.home.config.write_text(config + self.store)
        self.operator.apply()

    def decide(
        self, text="post it", votes=(), *, scope="main", payload=None, command=(), **request
    ):
        proposed = actions.propose(scope, text, payload=payload, command=command)
        return self.gate.decide(Request(proposed, votes, **request))

    def approve(self, name, **options):
        return self.operator.approve(name, **options)

    def deny(self, name, **options):
        return self.operator.deny(name, **options)

    def open_thesis(self, spec, scope="main"):
        return self.operator.open_thesis(scope, spec)

    def stranger(self):
        """The operator's service, for a caller with no terminal and no token."""
        return self._sharing_the_workspace(Operator(self.home, Caller("none"), clock=self.clock))

    def _sharing_the_workspace(self, service):
        service._workspace = self.workspace
        return service

    def escalation(self, name):
        return escalations.require(self.workspace.snapshot(), name)

    def pause(self, scope="global", why="a test"):
        switch.pause(self.home, Hold.new(scope, why, when=self.clock()))

    def resume(self, scope="global", **options):
        with mock.patch("time.time", self.clock):
            return self.operator.resume(scope, **options)

    def records(self, *kinds):
        return self.workspace.read().find(*kinds)

    def bodies(self, shape):
        return [record.read(shape) for record in self.records(shape.kind)]
