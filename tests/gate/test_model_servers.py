"""Servers that differ from the API that they copy, and the way to them."""

import json
import re
from decimal import Decimal
from pathlib import Path

import pytest
from genai_prices.data_snapshot import get_snapshot

from killgate.engine import web
from killgate.engine.policy import starter
from killgate.engine.policy.settings import USUAL_KEYS

from support.council import no, table, yes
from support.models import completion

YES = json.dumps(yes())
KEY = "an-unusual-key-4f9a77"
LONG = json.dumps([{"id": n} for n in range(2000)], separators=(",", ":"))


def ollama(handler):
    """As Ollama 0.24 does, it cuts a long prompt unless its own API is told not to."""
    body = handler.body
    if handler.path.endswith("/v1/chat/completions"):
        handler.reply(200, completion("openai", YES, system_fingerprint="fp_ollama"))
    elif len(str(body)) > 9000 and body["truncate"] is False and body["shift"] is False:
        handler.reply(400, {"error": "the input length exceeds the context length"})
    else:
        handler.reply(200, completion("ollama", YES))


@pytest.mark.parametrize(
    ("provider", "tells_version"),
    [("ollama", True), ("openai", True), ("openai", False), ("anthropic", True)],
)
def test_ollama_never_votes_on_part_of_a_prompt(make_world, serve, provider, tells_version):
    server = serve(ollama)
    if tells_version:
        server.pages["/api/version"] = {"version": "0.24.0"}
    world = make_world(server.seat(provider=provider, api_key_env="MY_KEY"))
    world.home.secrets.write_text(f"MY_KEY={KEY}\n")
    [reason] = world.decide(payload=LONG).reasons
    assert (reason.kind, "OLLAMA_CONTEXT_LENGTH" in reason.detail) == ("invalid", True)
    assert world.decide("something short").status == "authorized"
    assert len(server.asked) == (2 if tells_version else 3)
    assert KEY not in str(server.fetched)
    assert not world.records("alarm")


def test_a_vote_from_ollama_does_not_count_if_its_own_api_is_out_of_reach(make_world, serve):
    server = serve(completion("openai", YES, system_fingerprint="fp_ollama"), (404, "not found"))
    [reason] = make_world(server.seat()).decide().reasons
    assert "/api/chat" in reason.detail


def test_another_server_with_a_version_page_is_asked_as_configured(make_world, serve):
    server = serve((404, "not found"), completion("openai", YES))
    server.pages["/api/version"] = {"version": "3"}
    assert make_world(server.seat()).decide().status == "authorized"


@pytest.mark.parametrize("counted", [2048, 4099, 1100])
def test_no_count_of_tokens_halts_a_vote(make_world, serve, counted):
    server = serve(completion("openai", YES, usage={"prompt_tokens": counted}))
    assert make_world(server.seat()).decide(payload="a " * 3000).status == "authorized"


@pytest.mark.parametrize("refused", [{"json_schema"}, {"json_schema", "json_object"}])
def test_a_server_that_takes_no_schema_still_votes(make_world, serve, refused):
    replies = [YES, '{"vote": "PROCEED"}']

    def picky(handler):
        if handler.body.get("response_format", {}).get("type") in refused:
            handler.reply(400, {"error": {"message": "This response_format type is unavailable"}})
        else:
            handler.reply(200, completion("openai", replies.pop(0)))

    server = serve(picky)
    world = make_world(server.seat())
    assert world.decide().status == "authorized"
    assert [reason.kind for reason in world.decide().reasons] == ["invalid"]
    assert len(server.asked) == 2 + len(refused)


@pytest.mark.parametrize(
    ("model", "refused"),
    [("o3", "max_tokens"), ("alias", "max_tokens"), ("gpt-5", "max_completion_tokens")],
)
def test_a_gateway_keeps_its_query_and_gets_the_limit_it_takes(make_world, serve, model, refused):
    def gateway(handler):
        if refused in handler.body:
            handler.reply(400, {"error": {"message": f"Unsupported parameter: '{refused}'"}})
        else:
            handler.reply(200, completion("openai", YES))

    server = serve(gateway)
    server.url += "/deployments/a/?api-version=2026-01-01"
    assert make_world(server.seat(model=model, max_tokens=777)).decide().status == "authorized"
    assert server.asked[-1].path == "/deployments/a/chat/completions?api-version=2026-01-01"
    assert 777 in server.asked[-1].body.values()


@pytest.mark.parametrize(
    "thinking",
    [
        {"type": "thinking", "thinking": [{"type": "text", "text": YES}]},
        {"type": "reasoning", "text": YES},
        {"type": "text", "text": YES, "thought": True},
        {"type": "text", "text": f"<think>{YES}</think>"},
    ],
)
def test_thinking_in_a_list_of_parts_is_not_the_vote(make_world, serve, thinking):
    answer = {"type": "text", "text": json.dumps(no(reasoning=None, explanation="it is live"))}
    server = serve(completion("openai", [thinking, answer]))
    [reason] = make_world(server.seat()).decide().reasons
    assert (reason.kind, reason.detail) == ("dissent", "it is live")
    assert "reasoning" not in str(server.asked[0].body)


THOUGHT = {"completion_tokens_details": {"reasoning_tokens": 4000}}


@pytest.mark.parametrize(
    "usage",
    [
        pytest.param({"completion_tokens": 50, "total_tokens": 4150, **THOUGHT}, id="beside"),
        pytest.param({"completion_tokens": 4050, "total_tokens": 4150, **THOUGHT}, id="within"),
        pytest.param({"completion_tokens": 50, **THOUGHT}, id="no total"),
        pytest.param({"completion_tokens": 50, "total_tokens": 4150}, id="only in the total"),
        pytest.param(
            {"completion_tokens": 4000, "reasoning_tokens": 50, "total_tokens": 4150}, id="brief"
        ),
    ],
)
def test_reasoning_tokens_are_paid_for_once(make_world, serve, usage):
    server = serve(completion("openai", YES, model="gpt-4o", usage={"prompt_tokens": 100, **usage}))
    own_prices = server.seat("own", usd_per_million_in=2.5, usd_per_million_out=10)
    votes = make_world(own_prices + server.seat("listed", model="gpt-4o")).decide().votes
    assert [(v.tokens_out, v.cost_usd) for v in votes] == [(4050, Decimal("0.04075"))] * 2


@pytest.fixture
def proxy(serve, monkeypatch):
    server = serve(completion("openai", YES))
    for name in ("http_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name.upper(), raising=False)
        monkeypatch.setenv(name, "" if name == "no_proxy" else server.url)
    return server


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LOCALHOST", "127.1"])
def test_only_the_loopback_is_reached_without_the_proxy(make_world, serve, proxy, host):
    near, memory = serve(completion("openai", YES)), serve({"text": "sales are slow"})
    near.url = near.url.replace("127.0.0.1", host)
    far = near.seat("far").replace(near.url, "http://models.invalid/api")
    world = make_world(near.seat("near") + far + table("briefing", hindsight_url=memory.url))
    assert world.decide().status == "authorized"
    assert [asked.path for asked in proxy.asked] == ["http://models.invalid/api/chat/completions"]
    assert (len(near.asked), len(memory.asked), proxy.fetched) == (1, 1, [])


def test_which_addresses_are_the_loopback():
    near = ("127.8.9.1", "[::1]:80", "[::ffff:127.0.0.1]", "localhost.", "a:b@localhost", "0.0.0.0")
    far = ("128.0.0.1", "localhost.example.org", "127.0.0.1.example.org", "localhost@example.org")
    assert [host for host in near + far if web.is_loopback(f"http://{host}/")] == list(near)


def test_the_models_that_are_offered_are_current():
    manual = (Path(__file__).parents[2] / "docs" / "council.md").read_text()
    offers = (
        starter.text(starter.offers(dict.fromkeys(USUAL_KEYS.values(), "set") | {"PATH": ""}))
        + manual
    )
    named = re.findall(r'provider = "(\w+)".*\n(?:# )?model = "((?:gpt|gemini|claude)-.+)"', offers)
    assert len(named) == 6
    for provider, name in named:
        provider = {"gemini": "google"}.get(provider, provider)
        _, model = get_snapshot().find_provider_model(name, None, provider, None)
        assert model.id == name and not model.deprecated
        assert not re.search("(?i)rerout|retired|shut ?down", model.price_comments or "")
        assert name != "gpt-5-mini"  # shut down, though the price list does not mark it


def test_the_starters_local_seat_is_on_ollama(make_world):
    world = make_world(
        re.sub(r"(?m)^# (?=\[\[|name|provider|model|role|then|command = .g)", "", starter.text([]))
    )
    [seat] = world.workspace.policy(world.workspace.read()).council.seats
    assert seat.provider == "ollama"


@pytest.mark.parametrize("ending", ["", "/chat/completions"])
def test_an_azure_deployment_is_called_by_its_address_with_its_header(make_world, serve, ending):
    server = serve(completion("openai", json.dumps(yes())))
    address = f"{server.url}/openai/deployments/judge{ending}?api-version=2025-04-01"
    fields = {"provider": "openai", "model": "judge", "base_url": address, "api_key_env": "AZ_KEY"}
    world = make_world(table("[council.seats]", name="azure", **fields))
    world.home.secrets.write_text("AZ_KEY=an-unusual-key-4f9a77\n")
    assert world.decide().status == "authorized"
    [asked] = server.asked
    assert asked.path == "/openai/deployments/judge/chat/completions?api-version=2025-04-01"
    assert asked.headers["api-key"] == "an-unusual-key-4f9a77"
