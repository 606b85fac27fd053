"""`mcp`: the kill gate between an MCP client and a server."""

import os
import signal
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from typing import BinaryIO

from killgate.agents import mcp_proxy
from killgate.agents.mcp_gate import ConnectionGate
from killgate.agents.mcp_server import ServerProcess
from killgate.cli import output
from killgate.cli.termination import exit_on
from killgate.core import durations
from killgate.core.errors import KillgateError
from killgate.core.home import FLEET, Home
from killgate.engine.policy.applied_policy import EDITS_WAITING
from killgate.engine.service.governed import Governed, chosen_scope


def mcp_arguments(parser: ArgumentParser) -> None:
    """Add the options of `mcp`."""
    parser.usage = "killgate mcp NAME [options] -- SERVER COMMAND..."
    parser.add_argument("name", metavar="NAME", help="rules see its tools as mcp__NAME__TOOL")
    parser.add_argument("--wait", metavar="TIME", help="hold a call this long for a person, as 10m")
    parser.add_argument("--agent", metavar="NAME", help="default: a new name for each connection")


def mcp(args: Namespace) -> int:
    """Start an MCP server, and gate its tool calls until the client or the server ends."""
    if not args.wrapped:
        raise KillgateError(f"Name the server's command: killgate mcp {args.name} -- COMMAND...")
    home = Home.find(args.home)
    home.require()
    scope = chosen_scope(None, FLEET)
    wait = 0.0 if args.wait is None else durations.seconds(args.wait)
    exit_on(signal.SIGTERM, signal.SIGHUP)
    with Governed(home) as service:
        gate = ConnectionGate(
            service, args.name, scope=scope, agent=args.agent, wait=wait, warn=_log
        )
        requests, answers = _take_streams()
        server = ServerProcess(home, scope, args.wrapped)
        if service.edits_are_waiting():
            _log(EDITS_WAITING)
        is_orderly = mcp_proxy.serve(gate, server, requests=requests, answers=answers)
    return output.YES if is_orderly else output.NO


def _take_streams() -> tuple[BinaryIO, BinaryIO]:
    """Keep stdin and stdout for the protocol, so that no stray `print` or child can touch them."""
    streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return streams


def _log(message: str) -> None:
    with suppress(OSError):  # a client may close the log, and still use the server
        output.warn(f"killgate: {message}")
