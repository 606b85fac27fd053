"""The life of one MCP connection: start the server, relay until either side ends, and clear up."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, BinaryIO

from killgate.agents import mcp_messages
from killgate.agents.mcp_gate import ConnectionGate
from killgate.agents.mcp_relay import LineWriter, McpRelay
from killgate.agents.mcp_server import ServerProcess
from killgate.core.threads import run_in_thread

_EXIT_SECONDS = 5.0  # for the server to finish and exit once its input has ended
_DRAIN_SECONDS = 1.0  # between its exit and the end of its output, in either order
_RECORD_SECONDS = 5.0  # for the last outcomes to reach the ledger


def serve(
    gate: ConnectionGate, server: ServerProcess, *, requests: BinaryIO, answers: BinaryIO
) -> bool:
    """Relay between a client's streams and the server. Returns whether it ended in order."""
    relay = McpRelay(gate, client=LineWriter(answers), server=LineWriter(server.input))
    why = "killgate was told to end"
    try:
        client_lines: Future[Any] = run_in_thread(lambda: _pump(requests, relay.from_client))
        server_lines: Future[Any] = run_in_thread(lambda: _pump(server.output, relay.from_server))
        exit_code: Future[Any] = run_in_thread(server.wait)
        wait([client_lines, server_lines, exit_code], return_when=FIRST_COMPLETED)
        client_left_first = client_lines.done()
        if client_left_first:
            client_lines.result()
            leaving: Future[Any] = run_in_thread(relay.client_left)
            wait([leaving, exit_code], return_when=FIRST_COMPLETED)
            wait([exit_code], _EXIT_SECONDS)
        wait([server_lines, exit_code], _DRAIN_SECONDS)
        if server_lines.done():
            server_lines.result()
        code = exit_code.result() if exit_code.done() else None
        why = f"the server {gate.name} {_ending(code)}"
        is_orderly = client_left_first and not code
        if not is_orderly:
            gate.warn(why)
        return is_orderly
    finally:
        # On a thread, because a client that no longer reads must not keep the server alive.
        closing = run_in_thread(lambda: relay.close(why))
        server.end()
        wait([closing], _RECORD_SECONDS)
        relay.await_work(_RECORD_SECONDS)


def _pump(stream: BinaryIO, take: Callable[[bytes], None]) -> None:
    for line in mcp_messages.read_lines(stream):
        take(line)


def _ending(code: int | None) -> str:
    if code is None:
        return "stopped answering, and was ended"
    return f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"
