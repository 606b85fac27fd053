"""The official MCP SDK's client and server, unmodified, on either side of `killgate mcp`."""

from importlib.metadata import version
from pathlib import Path

import pytest
from live import recipes

SERVER = """
import asyncio, pathlib
from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server = MCPServer("shop")
READ_ONLY = {"readOnlyHint": True}
meeting = asyncio.Barrier(2)

@server.tool(annotations=READ_ONLY)
async def meet(name: str, ctx: Context) -> str:
    await ctx.report_progress(1, 2, name)
    await meeting.wait()
    return name

@server.tool(annotations=READ_ONLY)
async def linger() -> str:
    pathlib.Path("began").touch()
    try:
        await asyncio.Event().wait()
    finally:
        pathlib.Path("cancelled").touch()

@server.tool()
def refund(amount: int) -> int:
    pathlib.Path(f"refunded-{amount}").touch()
    return amount

@server.resource("shop://hours")
def hours() -> str:
    return "nine to five"

server.run()
"""
CLIENT = """
import asyncio, os, subprocess
from mcp import Client, StdioServerParameters

def killgate(*words):
    return subprocess.run(["killgate", *words], capture_output=True, text=True)

async def until(condition):
    while not await asyncio.to_thread(condition):
        await asyncio.sleep(0.05)

async def main():
    words = "mcp shop --wait 10m -- python server.py".split()
    shop = StdioServerParameters(command="killgate", args=words)
    async with asyncio.timeout(120), Client(shop, mode=os.environ["MODE"]) as client:
        print(client.protocol_version)
        held = {}
        for number, amount in enumerate((100, 200, 300), 1):
            held[amount] = asyncio.create_task(client.call_tool("refund", {"amount": amount}))
            await until(lambda: killgate("inbox", f"e{number}").returncode == 0)

        # While those wait: two calls that can only finish together, with their notifications.
        heard = []
        async def hear(progress, total, message):
            heard.append(message)
        both = [client.call_tool("meet", {"name": name}, progress_callback=hear) for name in "ab"]
        assert [result.content[0].text for result in await asyncio.gather(*both)] == ["a", "b"]
        assert sorted(heard) == ["a", "b"]

        lingering = asyncio.create_task(client.call_tool("linger"))
        await until(lambda: os.path.exists("began"))
        held[300].cancel()
        lingering.cancel()
        await until(lambda: os.path.exists("cancelled"))

        assert killgate("approve", "e3").returncode == 0
        assert killgate("approve", "e1").returncode == 0
        assert killgate("deny", "e2", "--note", "Offer a voucher.").returncode == 0
        assert (await held[100]).structured_content == {"result": 100}
        refusal = await held[200]
        assert refusal.is_error and "Offer a voucher." in refusal.content[0].text
        assert len((await client.list_tools()).tools) == 3
        assert (await client.read_resource("shop://hours")).contents[0].text == "nine to five"

asyncio.run(main())
"""


def test_the_recipe_runs(bare):
    [policy] = recipes.blocks("mcp.md", "MCP servers", "toml")
    server, client = recipes.blocks("mcp.md", "With the Python SDK", "python")
    assert version("mcp") in recipes.section("mcp.md", "With the Python SDK")
    Path("shop.py").write_text(server)
    found, refused = recipes.run(bare.init(policy), client).splitlines()
    assert found == "A17: one teapot."
    assert "Orders are kept for the accounts." in refused


@pytest.mark.parametrize(("mode", "protocol"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_notifications_cancellation_and_calls_at_once(kg, mode, protocol):
    Path("server.py").write_text(SERVER)
    assert recipes.run(kg, CLIENT, MODE=mode, KILLGATE_TOKEN=kg.token) == f"{protocol}\n"
    assert [path.name for path in Path().glob("refunded-*")] == ["refunded-100"]
    allowed = [call["tool"] for call in recipes.recorded_calls(kg) if call["result"] == "allowed"]
    assert allowed == ["mcp__shop__meet", "mcp__shop__meet", "mcp__shop__linger"]
