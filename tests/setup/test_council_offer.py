"""The council that `init` offers."""

import tomllib

import pytest

from killgate.engine.policy import starter

from support.models import ModelServer


@pytest.fixture
def server():
    server = ModelServer({})
    server.pages["/api/tags"] = {"models": [{"name": "nomic-embed-text"}, {"name": "qwen3:8b"}]}
    server.pages["/v1/models"] = {"data": [{"id": 'odd"\nname'}, {"id": "tiny.gguf"}]}
    yield server
    server.close()


def test_found_seats_are_offered_with_a_budget_and_none_is_seated_unasked(bare):
    printed = bare("init", env={"ANTHROPIC_API_KEY": "dummy"}, code=0).stdout
    config = (bare.home / "killgate.toml").read_text()
    assert "ANTHROPIC_API_KEY" in printed and '# provider = "anthropic"' in config
    settings = tomllib.loads(config)
    assert (settings["budget"], settings["council"].get("seats")) == ({"usd_per_day": 20}, None)


def test_init_council_seats_the_keys_and_the_local_server(bare, server):
    found = {"GEMINI_API_KEY": "dummy", "OLLAMA_HOST": f"0.0.0.0:{server.server_port}"}
    assert "with 2 seats" in bare("init", "--council", env=found, code=0).stdout
    local = tomllib.loads((bare.home / "killgate.toml").read_text())["council"]["seats"][1]
    assert (local["model"], local["base_url"]) == ("qwen3:8b", server.url)


def test_init_council_with_nothing_to_seat_says_what_it_needs_and_can_be_run_again(bare):
    assert "ANTHROPIC_API_KEY" in bare("init", "--council", code=2).stderr
    assert "Made the home" in bare("init", code=0).stdout


def test_a_server_is_looked_for_only_where_one_is_named_and_only_on_this_machine(server):
    [offer] = starter.offers({"PATH": "", "OPENAI_BASE_URL": f"{server.url}/v1"})
    assert offer.settings["model"] == "tiny.gguf"
    assert starter.offers({"PATH": "", "OLLAMA_HOST": "nowhere.invalid"}) == []
    assert len(server.fetched) == 1
