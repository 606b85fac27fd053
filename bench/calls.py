"""A call that a rule allows: through `@gov.tool`, and through the MCP proxy."""

import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from itertools import count

import peers
import scratch
from measuring import interleaved, row

import killgate

RULES = """
[[rules]]
name = "small refunds"
tool = ["refund", "mcp__shop__refund"]
when = ["amount < 50"]
then = "allow"

[[rules]]
name = "large refunds"
tool = ["refund", "mcp__shop__refund"]
when = ["amount > 500"]
then = "ask"
"""
SERVER = """
from mcp.server import MCPServer
server = MCPServer("shop", log_level="ERROR")
@server.tool()
async def refund(order: str, amount: int) -> str:
    return "refunded"
server.run()
"""
FASTMCP_PROXY = """
import sys
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy
proxy = create_proxy(StdioTransport(sys.argv[1], sys.argv[2:]))
proxy.run(show_banner=False, log_level="ERROR")
"""
QUIET = {"FASTMCP_CHECK_FOR_UPDATES": "off", "OTEL_SDK_DISABLED": "true", "DO_NOT_TRACK": "1"}


def microseconds(seconds):
    return f"{seconds * 1e6:,.0f} µs"


def allowed_call(stage):
    scratch.new_home(stage.folder / "calls", RULES)
    orders = count()  # the same call again and again would be stopped as a runaway
    with killgate.Governor(stage.folder / "calls", agent="support") as governor:
        refund = governor.tool(lambda order, amount: None, name="refund")
        cases = {
            "ours": lambda: refund(f"A{next(orders)}", 20),
            "toolkit": peers.toolkit_call(stage.folder / "toolkit-calls.db"),
        }
        took = interleaved(cases, rounds=7, each=500)
    work, peer = "An allowed call, through `@gov.tool`", "Microsoft's toolkit"
    row(work, took["ours"], peer, took["toolkit"], faster=2, show=microseconds)


def mcp_call(stage):
    environment = scratch.new_home(stage.folder / "mcp", RULES) | QUIET
    server = [sys.executable, "-c", SERVER]
    commands = {
        "direct": server,
        "ours": [scratch.PROGRAM, "mcp", "shop", "--", *server],
        "fastmcp": [sys.executable, "-c", FASTMCP_PROXY, *server],
    }
    with ExitStack() as stack:
        cases = {
            name: stack.enter_context(_connected(command, environment))
            for name, command in commands.items()
        }
        took = interleaved(cases, rounds=20, each=25)
    ours, theirs = (took[name] - took["direct"] for name in ("ours", "fastmcp"))
    work = "Added to an allowed MCP call"
    row(work, ours, "fastmcp's proxy", theirs, at_most=0.2, show=microseconds)


@contextmanager
def _connected(command, environment):
    """Yields a function that makes one call, as a client with no cost of its own."""
    pipe, numbers = subprocess.PIPE, count()

    def send(**message):
        process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        process.stdin.flush()

    def ask(method, **params):
        send(id=next(numbers), method=method, params=params)
        return json.loads(process.stdout.readline())["result"]

    def call():
        result = ask(
            "tools/call", name="refund", arguments={"order": f"A{next(numbers)}", "amount": 20}
        )
        if result["content"][0]["text"] != "refunded":
            raise RuntimeError(f"The call did not run: {result}")

    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment) as process:
        client = {"name": "bench", "version": "1"}
        ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        send(method="notifications/initialized")
        ask("tools/list")
        yield call
        process.communicate()
