"""The engine in this process, on a real ledger and a clock that the test moves."""

import os
import time
from contextlib import contextmanager
from unittest import mock

from killgate.core.home import Home
from killgate.engine.escalations import answering
from killgate.engine.gate.pipeline import Gate
from killgate.engine.gate.request import Request
from killgate.engine.maintenance import setup
from killgate.engine.records import actions, escalations
from killgate.engine.workspace import config_file, pausing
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


class World:
    def __init__(self, path, config="", clock=None, store=""):
        self.store = store
        self.home, self.clock = Home(path), clock or Clock()
        path.mkdir(exist_ok=True)
        self.home.config.write_text(config + self.store)
        self.token = setup.initialise(self.home).token
        self.workspace = Workspace(self.home, clock=self.clock)
        self.gate = Gate(self.workspace)

    @contextmanager
    def as_operator(self):
        with mock.patch.dict(os.environ, KILLGATE_TOKEN=self.token):
            yield

    def apply(self, config):
        self.home.config.write_text(config + self.store)
        with self.as_operator():
            config_file.apply(self.workspace)

    def decide(
        self, text="post it", votes=(), *, scope="main", payload=None, command=(), **request
    ):
        proposed = actions.propose(scope, text, payload=payload, command=command)
        return self.gate.decide(Request(proposed, votes, **request))

    def approve(self, name, **options):
        with self.as_operator():
            return answering.approve(self.workspace, name, **options)

    def deny(self, name, **options):
        with self.as_operator():
            return answering.deny(self.workspace, name, **options)

    def escalation(self, name):
        return escalations.require(self.workspace.snapshot(), name)

    def pause(self, scope="global"):
        switch.pause(self.home, Hold.new(scope, "a test", when=self.clock()))

    def resume(self, scope="global", **options):
        with self.as_operator(), mock.patch("time.time", self.clock):
            return pausing.resume(self.home, scope, **options)

    def records(self, *kinds):
        return self.workspace.read().find(*kinds)

    def bodies(self, shape):
        return [record.read(shape) for record in self.records(shape.kind)]
