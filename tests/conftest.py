import os
import signal
import sys

import pytest
from hypothesis import settings

from killgate.engine.records import kinds
from killgate.store.writer import Writer

from support.council import external_seats
from support.postgres import running_server
from support.shell import Shell
from support.world import World

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# With no cached bytecode, each of the thousands of commands under test would compile it all again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

OUTSIDE_SETTINGS = ("KILLGATE_", "XDG_", "PM2_", "CLAUDECODE", "CODEX_", "GEMINI_CLI", "CURSOR_")
# A shell ignores it for a run in the background, and every process under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def no_crontab(tmp_path_factory):
    program = tmp_path_factory.mktemp("stand-in") / "crontab"
    program.write_text("#!/bin/sh\necho 'no crontab for you' >&2\nexit 1\n")
    program.chmod(0o755)
    return program.parent


@pytest.fixture(autouse=True)
def scratch_user(tmp_path, monkeypatch, no_crontab):
    """No test sees the real home folder, its settings, its keys or its scheduled jobs."""
    for name in list(os.environ):
        if name.startswith(OUTSIDE_SETTINGS) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    # Nor its model servers: `init` looks for one only on the loopback.
    monkeypatch.setenv("OLLAMA_HOST", "nowhere.invalid")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("SYSTEMD_UNIT_PATH", str(tmp_path / "user/.config/systemd/user"))
    monkeypatch.setenv("PATH", str(no_crontab), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def records_keep_to_their_keys(monkeypatch):
    """Fails a test in which killgate, in this process, writes what the registry does not allow."""
    append, misfiled = Writer.append, []

    def checked_append(*args, **options):
        record = append(*args, **options)
        caller = sys._getframe(1)
        while caller.f_globals["__name__"] == Writer.__module__:  # it is changing a set
            caller = caller.f_back
        if caller.f_globals["__name__"].startswith("killgate.engine."):
            kind = kinds.BY_NAME.get(record.kind)
            if not (kind and kind.allows_key(record.key, record.scope)):
                misfiled.append((record.kind, record.scope, record.key))
        return record

    monkeypatch.setattr(Writer, "append", checked_append)
    yield
    assert not misfiled, "engine/records/kinds.py does not allow these kinds, scopes and keys"


@pytest.fixture
def bare(tmp_path):
    """The command line, with no home made yet."""
    shell = Shell(tmp_path / "home")
    yield shell
    shell.end_processes()


@pytest.fixture
def kg(bare):
    """The command line, in a fresh home with no seats."""
    return bare.init()


@pytest.fixture(scope="session")
def postgres():
    with running_server() as server:
        yield server


@pytest.fixture
def store():
    """What a world's config says of its store. Folders that run on both kinds override it."""
    return ""


@pytest.fixture(params=["sqlite", "postgres"])
def either_store(request, monkeypatch):
    if request.param == "sqlite":
        return ""
    monkeypatch.setenv("LEDGER_URL", request.getfixturevalue("postgres").new_url())
    return '\n[store]\nurl_env = "LEDGER_URL"\n'


@pytest.fixture
def make_world(tmp_path, store):
    """Call it with a config. The `bare` shell drives the same home."""
    worlds = []

    def make(config="", name="home", clock=None):
        worlds.append(World(tmp_path / name, config, clock, store))
        return worlds[-1]

    yield make
    for world in worlds:
        world.workspace.close()


@pytest.fixture
def world(make_world):
    """Five external seats."""
    return make_world(external_seats())
