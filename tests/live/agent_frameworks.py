"""The recipes of docs/python.md, in the real frameworks, against a mock of OpenAI's API."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import version
from pathlib import Path

import pytest
from live import recipes

from support.council import command_seat, no, says, yes

PACKAGES = {
    "pydantic-ai": "pydantic-ai-slim",
    "openai-agents": "openai-agents",
    "LangGraph": "langgraph",
}
EXAMPLE = "A support agent, in three frameworks"
SEAT = command_seat("auditor", f"if grep -qF 499.0; then {says(no())}; else {says(yes())}; fi")


class ScriptedModel(BaseHTTPRequestHandler):
    """Plays turns of (input tokens, tool calls), in both of OpenAI's APIs, and keeps results."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        for item in request.get("messages") or request["input"]:
            if name := item.get("tool_call_id") or item.get("call_id"):
                self.server.results[name] = item.get("content") or item.get("output")
        tokens, calls = self.server.turns.pop(0) if self.server.turns else (1, {})
        calls = {name: (tool, json.dumps(args)) for name, (tool, args) in calls.items()}
        reply = as_chat(tokens, calls) if "messages" in request else as_response(tokens, calls)
        body = json.dumps({"id": f"r{len(self.server.requests)}", "model": "gpt-4.1", **reply})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def as_chat(tokens, calls):
    message = {"role": "assistant", "content": None if calls else "Finished."}
    message["tool_calls"] = [
        {"id": name, "type": "function", "function": {"name": tool, "arguments": args}}
        for name, (tool, args) in calls.items()
    ]
    return {
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 0, "total_tokens": tokens},
    }


def as_response(tokens, calls):
    output = [
        {"type": "function_call", "id": name, "call_id": name, "name": tool, "arguments": args}
        for name, (tool, args) in calls.items()
    ]
    text = [{"type": "output_text", "text": "Finished.", "annotations": []}]
    last = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    return {
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "output": output or [{**last, "content": text}],
        "usage": {
            "input_tokens": tokens,
            "output_tokens": 0,
            "total_tokens": tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


@pytest.fixture
def model():
    with HTTPServer(("127.0.0.1", 0), ScriptedModel) as server:
        server.turns, server.requests, server.results = [], [], {}
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("framework", PACKAGES)
def test_the_policy_takes_one_decorator_on_each_tool(bare, model, framework):
    [policy] = recipes.blocks("python.md", EXAMPLE, "toml")
    [tools] = recipes.blocks("python.md", EXAMPLE, "python")
    [recipe] = recipes.blocks("python.md", framework, "python")
    assert version(PACKAGES[framework]) in recipes.section("python.md", framework)
    kg = bare.init(policy + SEAT)
    Path("tools.py").write_text(tools)
    refunds = {f"refund{n}": ("refund", {"order": "A", "amount": n}) for n in (49, 200, 499, 900)}
    mail = {f"mail{n}": ("send_email", {"to": f"{n}@example.com", "body": "Hi"}) for n in range(21)}
    model.turns = [
        (100, {"read": ("read_ticket", {"number": 7})}),
        *((100, {name: call}) for name, call in refunds.items() if name != "refund499"),
        (100, {"refund499": refunds["refund499"]}),
        (100, mail),  # all at once
        (2_000_000, {"at $4": ("read_ticket", {"number": 8})}),
        (1_000_000, {"at $6": ("read_ticket", {"number": 9})}),
    ]

    assert recipes.run(kg, recipe, OPENAI_BASE_URL=model.url) == "Finished.\n"

    told = model.results
    assert "Refund an order, in dollars." in json.dumps(model.requests[0]["tools"])
    assert "the parcel never came" in told["read"]
    assert told["refund49"] == "Refunded $49.00 on A."
    assert told["refund200"] == "Refunded $200.00 on A."
    assert "auditor dissents" in told["refund499"]
    assert "once they approve e1" in told["refund900"]
    assert len(kg.records("vote")) == 2
    [unsent] = [told[name] for name in mail if not told[name].startswith("Sent")]
    assert "try again" in unsent.lower()
    assert "the parcel never came" in told["at $4"]
    assert "paused" in told["at $6"]
    [agent] = kg.json("agents")["agents"]
    assert (agent["name"], agent["state"], agent["calls"]) == ("support", "paused", 28)
    assert agent["cost_usd"] == pytest.approx(6, abs=0.01)


WITH_CONTEXT = """
from __future__ import annotations
import asyncio, killgate, pydantic
from typing import Annotated
gov = killgate.Governor(agent="support")

class Order(pydantic.BaseModel):
    name: str
    amount: float = pydantic.Field(exclude=True)
"""
STACKED = {
    "pydantic-ai": """
from pydantic_ai import Agent, RunContext
agent = Agent("openai:gpt-4.1")

@agent.tool
@gov.tool(context=lambda call: call["ctx"].messages)
async def refund(ctx: RunContext, order: Order, urgent: bool = False) -> str:
    return f"Refunded {order.amount}"

agent.run_sync("Refund the teapot.")
""",
    "openai-agents": """
from agents import Agent, RunContextWrapper, Runner, function_tool

@function_tool
@gov.tool
async def refund(ctx: RunContextWrapper, order: Order, urgent: bool = False) -> str:
    return f"Refunded {order.amount}"

with gov.context("Refund the teapot."):
    Runner.run_sync(Agent(name="a", model="gpt-4.1", tools=[refund]), "Refund the teapot.")
""",
    "LangGraph": """
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, ToolRuntime, tools_condition

@tool
@gov.tool(context=lambda call: call["state"]["messages"])
async def refund(
    order: Order,
    runtime: ToolRuntime,
    config: RunnableConfig,
    state: Annotated[dict, InjectedState],
    call_id: Annotated[str, InjectedToolCallId],
    urgent: bool = False,
) -> str:
    "Refund an order."
    return f"Refunded {order.amount}"

model = ChatOpenAI(model="gpt-4.1").bind_tools([refund])
graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
graph.add_node("tools", ToolNode([refund]))
graph.add_edge(START, "model").add_edge("tools", "model")
graph.add_conditional_edges("model", tools_condition)
asyncio.run(graph.compile().ainvoke({"messages": "Refund the teapot."}))
""",
}


REGISTERED_FIRST = """
from pydantic_ai import Agent, RunContext
agent = Agent("openai:gpt-4.1")

@gov.tool(on_refusal="return")
@agent.tool
async def refund(ctx: RunContext, amount: int) -> str:
    return "Refunded"

@gov.tool(on_refusal="return")
@agent.tool_plain
def wipe(table: str = "orders") -> str:
    return "Wiped"

agent.run_sync("Refund the teapot.")
"""


def test_a_gate_above_the_frameworks_decorator_holds(bare, model):
    kg = bare.init(SEAT.replace("499.0", "orders"))
    model.turns = [(100, {"refund": ("refund", {"amount": 5}), "wipe": ("wipe", {})})]
    recipes.run(kg, WITH_CONTEXT + REGISTERED_FIRST, OPENAI_BASE_URL=model.url)
    assert model.results["refund"] == "Refunded"
    assert "auditor dissents" in model.results["wipe"]
    assert len(recipes.recorded_calls(kg)) == 2


@pytest.mark.parametrize("framework", ["openai-agents", "LangGraph"])
def test_a_gate_above_a_decorator_that_makes_an_object_is_an_error(bare, framework):
    swapped = re.sub(r"^(@\w+)\n(@gov.*)", r"\2\n\1", STACKED[framework], flags=re.MULTILINE)
    code = f"try:\n    exec({swapped!r})\nexcept killgate.KillgateError as error:\n    print(error)"
    assert "directly above" in recipes.run(bare.init(), WITH_CONTEXT + code)


@pytest.mark.parametrize("framework", STACKED)
def test_a_model_is_judged_whole_and_a_context_is_left_out(bare, model, framework):
    kg = bare.init(command_seat("reader", f"cat > prompt; {says(yes())}"))
    order = {"name": "A17", "amount": 70.5}
    model.turns = [(100, {"call": ("refund", {"order": order})})]
    recipes.run(kg, WITH_CONTEXT + STACKED[framework], OPENAI_BASE_URL=model.url)
    assert model.results["call"] == "Refunded 70.5"
    assert [call["args"] for call in recipes.recorded_calls(kg)] == [
        {"order": order, "urgent": False}
    ]
    assert "Refund the teapot." in (kg.home / "prompt").read_text()
