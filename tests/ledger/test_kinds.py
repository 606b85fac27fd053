"""The registry of record kinds is complete. Keys are also checked in every test, by conftest.py."""

import importlib
import pkgutil

import pytest

import killgate.engine
from killgate.engine.hosts.conditions import CONDITIONS
from killgate.engine.records.kinds import BY_NAME, KINDS
from killgate.store.record import Body


def descendants(base):
    for child in base.__subclasses__():
        yield child
        yield from descendants(child)


def test_every_record_class_has_one_row_under_its_own_name():
    for module in pkgutil.walk_packages(killgate.engine.__path__, "killgate.engine."):
        importlib.import_module(module.name)
    classes = [body for body in descendants(Body) if body.__module__.startswith("killgate.")]
    assert sorted(body.kind for body in classes) == sorted(kind.name for kind in KINDS)
    assert [body.kind for body in classes if BY_NAME[body.kind].body is not body] == ["policy"]


def test_the_conditions_that_rows_name_are_the_ones_that_exist():
    assert {kind.condition for kind in KINDS if kind.condition} == set(CONDITIONS)


def test_an_agent_cannot_write_what_governs_it():
    operators = {kind.name for kind in KINDS if kind.writer == "operator"}
    assert operators >= {"extension", "host", "policy", "recovery", "redaction", "resume"}


@pytest.mark.parametrize(
    ("name", "key", "allowed"),
    [
        ("proposal", None, True),
        ("ruling", None, False),
        ("ruling", "tally:main", True),
        ("ruling", "tally:main2", False),
        ("observation", "metric:main:views", True),
        ("observation", "metric:other:views", False),
        ("vote", "hold:1", False),
    ],
)
def test_a_row_allows_only_its_own_keys(name, key, allowed):
    assert BY_NAME[name].allows_key(key, "main") is allowed


def test_the_log_leaves_out_the_index_of_a_bulky_action(kg):
    kg("decide", "post it " * 500)
    assert " content " in kg("log", "--kind", "content").stdout
    assert " content " not in kg("log").stdout
