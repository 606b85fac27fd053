from contextlib import ExitStack

import pytest

from support.council import table
from support.hosts import use
from support.shell import Shell


@pytest.fixture
def join(tmp_path):
    with ExitStack() as cleanup:

        def make(name, url, config=""):
            shell = Shell(tmp_path / name)
            cleanup.callback(shell.end_processes)
            shell.home.mkdir()
            use(shell, url)
            store = table("store", url_env="LEDGER_URL", host=name)
            return shell.init(config + store + table("audit", discover=False))

        yield make
