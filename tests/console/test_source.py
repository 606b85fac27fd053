"""Rules that the console's source keeps."""

import ast
import sqlite3
from pathlib import Path

import aiosqlite
import pytest
import textual

from support.console import opened

STANDARD = ("_", "_replace", "_exit")  # public names of the standard library
ROOT = Path(__file__).parents[2]
FILES = [path for name in ("console", "widgets", "themes") for path in (ROOT / name).rglob("*.py")]


def is_private(name):
    return name.startswith("_") and not name.startswith("__") and name not in STANDARD


def private_names(source):
    """Those taken from Textual's modules, or from an object that is not `self`, or never set."""
    nodes = list(ast.walk(ast.parse(source)))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    own = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    names = [a.attr for a in attributes if ast.unparse(a.value) != "self" or a.attr not in own]
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                names += parts if parts[0] == textual.__name__ else []
    return set(filter(is_private, names))


@pytest.mark.parametrize(
    "source",
    [
        "from textual._parser import P",
        "import textual._parser",
        "app._driver",
        "self._cache.clear()",
    ],
)
def test_the_scan_notices_a_private_name(source):
    assert private_names(source)


def test_no_private_name_of_textual_is_used():
    files = [*FILES, ROOT / "tests/support/console.py"]
    assert {
        (path.name, name) for path in files for name in private_names(path.read_text())
    } == set()


@pytest.mark.anyio
async def test_every_read_of_the_records_goes_through_aiosqlite(busy, monkeypatch):
    run_by_sqlite, run_by_aiosqlite = [], []
    connect, fetch = sqlite3.connect, aiosqlite.Connection.execute_fetchall

    def traced_connect(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(run_by_sqlite.append)
        return connection

    def traced_fetch(self, sql, parameters):
        run_by_aiosqlite.append(sql)
        return fetch(self, sql, parameters)

    monkeypatch.setattr(sqlite3, "connect", traced_connect)
    monkeypatch.setattr(aiosqlite.Connection, "execute_fetchall", traced_fetch)
    async with opened(busy, read_only=True) as user:
        for key in "2578r":
            await user.press(key)
            await user.settled()
    assert 0 < sum("FROM records" in sql for sql in run_by_sqlite) <= len(run_by_aiosqlite)
