import os

import pytest
from hypothesis import settings

from support.shell import Shell

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def scratch_user(tmp_path, monkeypatch):
    """No test sees the real home folder, its settings or its keys."""
    for name in list(os.environ):
        if name.startswith(("KILLGATE_", "XDG_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.chdir(tmp_path)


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
