"""Pass lines between an MCP client and its server, and hold each tool call until it may run.

One thread reads from each side. A call that a rule allows is passed on by the thread that read it.
Any other gets a thread of its own, so that it holds up nothing while it waits. Whoever takes a
request out of `_open` gives its answer and records its outcome, so each has exactly one.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from killgate.agents import mcp_messages as messages
from killgate.agents.mcp_catalog import ToolCatalog
from killgate.agents.mcp_gate import ConnectionGate, outcome_of
from killgate.agents.mcp_messages import ClientMessage, Json, RequestId
from killgate.core.threads import run_in_thread
from killgate.engine.records.decisions import Result
from killgate.engine.service.governed import Decision
from killgate.engine.views import refusals

MAX_HELD_CALLS = 500


@dataclass(eq=False)
class _OpenRequest:
    """A request from the client that has had no answer yet."""

    message: ClientMessage
    catalog_version: int
    decision: Decision | None = None  # set when a tool call is passed to the server

    @property
    def is_held(self) -> bool:
        return self.message.method == messages.CALL and self.decision is None


class LineWriter:
    """One side's input, which threads share. It is no error if that side has gone."""

    def __init__(self, stream: BinaryIO) -> None:
        self.lock = threading.RLock()
        self._stream = stream

    def send(self, line: bytes) -> bool:
        """Write a whole line, and return whether that could be done."""
        with self.lock:
            try:
                self._stream.write(line)
                self._stream.flush()
            except (OSError, ValueError):
                return False
        return True

    def close(self) -> None:
        """Tell that side that nothing more will come."""
        with self.lock, suppress(OSError):
            self._stream.close()


class McpRelay:
    """Takes each line from either side, and decides what the other side gets."""

    def __init__(self, gate: ConnectionGate, *, client: LineWriter, server: LineWriter) -> None:
        self._gate = gate
        self._client = client
        self._server = server
        self._catalog = ToolCatalog(server.send)
        self._lock = threading.Lock()  # never held while writing to either side
        self._open: dict[RequestId, _OpenRequest] = {}
        self._answered_for: set[RequestId] = set()  # the server's own answer would be a second
        self._work: set[Future[None]] = set()
        self._client_has_left = False
        self._closed_because = ""

    # From the client

    def from_client(self, line: bytes) -> None:
        """Pass a line on, hold it for the gate, or refuse it."""
        batch, is_batch = messages.read_client_line(line) if line.strip() else ([], False)
        for message in batch:
            if message.cancels is not None:
                self._cancel(message.cancels)
        problem = next((message.problem for message in batch if message.problem), "")
        requests = [_OpenRequest(message, self._catalog.version) for message in batch]
        problem = problem or self._admit(requests)
        if problem:
            self._refuse_unjudged(batch, problem, is_batch=is_batch)
        elif batch and batch[0].method == messages.CALL:
            self._take_call(requests[0], line)
        else:
            self._server.send(line)

    def client_left(self) -> None:
        """Stop waiting for people, see the other held calls through, and tell the server."""
        self._client_has_left = True
        self.await_work()
        self._server.close()

    def _admit(self, requests: list[_OpenRequest]) -> str:
        """Note the requests as open. Returns why not, if they cannot be."""
        with self._lock:
            if self._closed_because:
                return self._closed_because
            by_id = {one.message.id: one for one in requests if one.message.id is not None}
            if any(name in self._open or name in self._answered_for for name in by_id):
                return "its id belongs to a request that the server has yet to answer"
            self._open |= by_id
        return ""

    def _refuse_unjudged(self, batch: list[ClientMessage], why: str, *, is_batch: bool) -> None:
        calls = [message for message in batch if message.method == messages.CALL]
        for message in calls[:MAX_HELD_CALLS] or batch[:1]:
            self._gate.record_malformed(message, why)
        text = f"killgate did not pass this message on, because {why}."
        answers = []
        for message in batch:
            # An error under an id that is in use would be taken for the other request's.
            is_answerable = message.id is not None and message.id not in self._open
            if is_answerable and message.method == messages.CALL:
                answers.append(messages.tool_error(message, text))
            elif is_answerable:
                answers.append(messages.protocol_error(message.id, message.error_code, text))
        if answers:
            self._tell_client(answers if is_batch else answers[0])
        else:
            self._tell_client(messages.protocol_error(None, batch[0].error_code, text))

    def _take_call(self, request: _OpenRequest, line: bytes) -> None:
        call = request.message
        read_only = self._catalog.is_read_only(call.tool)
        decision = None
        if read_only is not None:
            decision = self._gate.allow_at_once(call, read_only=read_only)
        if decision:
            self._start(request, line, decision)
        elif len(self._work) < MAX_HELD_CALLS:
            self._in_background(partial(self._judge, request, line))
        elif self._take(request):
            why = f"{MAX_HELD_CALLS} calls are waiting already"
            self._refuse_unjudged([call], why, is_batch=False)

    def _judge(self, request: _OpenRequest, line: bytes) -> None:
        call = request.message
        try:
            read_only = self._catalog.look_up(call)
            if not self._is_open(request):  # so that nobody is asked about it in vain
                self._gate.record_blocked(call, self._closed_because or "it was cancelled")
                return
            decision = self._gate.authorize(
                call,
                read_only=read_only,
                given_up=lambda: self._client_has_left,
                is_cancelled=lambda: not self._is_open(request),
            )
        except Exception as error:  # whatever went wrong, the client must hear that nothing ran
            refusal = refusals.of_fault(error)
        else:
            if decision.may_run:
                self._start(request, line, decision)
                return
            refusal = refusals.for_agent(decision)
        if self._take(request):
            self._tell_client(messages.tool_error(call, refusal))

    def _start(self, request: _OpenRequest, line: bytes, decision: Decision) -> None:
        with self._server.lock:  # so that a cancellation cannot overtake its call
            with self._lock:
                is_wanted = self._is_open(request)
                if is_wanted:
                    request.decision = decision
            if is_wanted and self._server.send(line):
                return
        if not is_wanted:
            self._finish(decision, "not_started", self._closed_because or "it was cancelled")
        elif self._take(request):
            why = "the server no longer reads its input"
            self._finish(decision, "not_started", why)
            self._tell_client(messages.tool_error(request.message, refusals.of_fault(f"{why}.")))

    def _cancel(self, name: RequestId) -> None:
        with self._lock:
            if name not in self._open:  # some clients send the number 7 as "7"
                name = next((known for known in self._open if str(known) == str(name)), name)
            request = self._open.pop(name, None)
        if request and request.decision:
            self._finish(request.decision, "unknown", "its client cancelled it")

    # From the server

    def from_server(self, line: bytes) -> None:
        """Pass a line on, unless it is garbage or is not meant for the client."""
        try:
            batch = messages.read_server_line(line) if line.strip() else []
        except ValueError as error:
            self._take_garbage(line, str(error))
            return
        ended: list[tuple[Decision, Json]] = []
        kept = [message for message in batch if self._note(message, ended)]
        if len(kept) == len(batch):
            self._client.send(line)
        elif kept:
            self._tell_client(kept)
        for decision, answer in ended:  # last, so that the client does not wait for the record
            self._finish(decision, *outcome_of(answer))

    def _note(self, message: Json, ended: list[tuple[Decision, Json]]) -> bool:
        """Learn what a message from the server tells, and add a call that it ends to `ended`.

        Returns whether the client is to get it.
        """
        if message.get("method") == messages.LIST_CHANGED:
            self._catalog.forget()
        name = messages.as_id(message.get("id"))
        if "method" in message or name is None:
            return True
        if self._catalog.takes(message):
            return False
        with self._lock:
            if name in self._answered_for:
                self._answered_for.remove(name)
                return False
            request = self._open.get(name)
            if request is None:
                return True
            if request.is_held:  # the server has not seen it, so this is no answer to it
                return False
            del self._open[name]
        if request.decision:
            ended.append((request.decision, message))
        elif request.message.method == messages.LIST:
            self._catalog.learn(message.get("result"), request.catalog_version)
        return True

    def _take_garbage(self, line: bytes, cause: str) -> None:
        """Any call in flight may have lost its answer. Other requests outlive a mere banner."""
        why = f"the server {self._gate.name} printed garbage ({cause})"
        self._gate.warn(f"{why}: {line[:200].decode(errors='replace').strip()}")
        is_broken_message = b'"jsonrpc"' in line or b'"id"' in line
        with self._lock:
            lost = {
                name: request
                for name, request in self._open.items()
                if request.decision or (is_broken_message and not request.is_held)
            }
            for name in lost:
                del self._open[name]
                self._answered_for.add(name)
        self._fail(list(lost.values()), why)
        if not lost:
            self._tell_client(messages.log_message(f"killgate: {why}."))

    # The end

    def close(self, why: str) -> None:
        """Answer all that is still open, since the server never will, and take nothing more."""
        with self._lock:
            self._closed_because = why
            lost = list(self._open.values())
            self._open.clear()
        self._catalog.stop_waiting()
        self._fail(lost, why)

    def await_work(self, seconds: float | None = None) -> None:
        """Wait for the calls that are being judged, and for outcomes to be recorded."""
        deadline = None if seconds is None else time.monotonic() + seconds
        while unfinished := [work for work in self._work.copy() if not work.done()]:
            left = None if deadline is None else deadline - time.monotonic()
            if wait(unfinished, left).not_done:
                return

    def _fail(self, requests: list[_OpenRequest], why: str) -> None:
        for request in requests:  # first, since a client that has stopped reading would block us
            if request.decision:
                self._finish(request.decision, "unknown", why)
        for request in requests:
            message = request.message
            if request.decision:
                answer = messages.tool_error(message, refusals.of_unknown_outcome(why))
            elif request.is_held:
                answer = messages.tool_error(message, refusals.of_fault(f"{why}."))
            else:
                text = f"killgate: {why}."
                answer = messages.protocol_error(message.id, messages.INTERNAL_ERROR, text)
            self._tell_client(answer)

    def _finish(self, decision: Decision, result: Result, detail: str) -> None:
        if decision.proposal is None:
            self._gate.finish(decision, result, detail)
        else:  # this is a commit, which may have to wait for the ledger
            self._in_background(partial(self._gate.finish, decision, result, detail))

    def _is_open(self, request: _OpenRequest) -> bool:
        return request.message.id is not None and self._open.get(request.message.id) is request

    def _take(self, request: _OpenRequest) -> bool:
        """Close a request. False if another thread has done so, and will see to its answer."""
        with self._lock:
            if request.message.id is None or not self._is_open(request):
                return False
            del self._open[request.message.id]
        return True

    def _tell_client(self, message: Json | list[Json]) -> None:
        self._client.send(messages.encoded(message))

    def _in_background(self, work: Callable[[], None]) -> None:
        future = run_in_thread(work)
        self._work.add(future)
        future.add_done_callback(self._work.discard)
