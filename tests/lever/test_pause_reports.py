"""What a pause says, and where it cannot say it."""

import os

import pytest


def test_a_secret_in_the_reason_reaches_no_reader(kg):
    (kg.home / "secrets.env").write_text("MY_KEY='hunter2hunter2'  # production\n")
    said = kg("pause", "production leaked hunter2hunter2 and sk-" + "a" * 24, code=0).stdout
    for shown in (
        said,
        kg("status").stdout,
        kg("check", "--json").stdout,
        kg("decide", "x").stdout,
    ):
        assert "production leaked [masked:MY_KEY] and [masked]" in " ".join(shown.split())


def test_an_unreadable_secrets_file_stops_no_pause(kg):
    (kg.home / "secrets.env").write_bytes(b"\xff")
    kg("pause", "a reason of some length", code=0)
    kg("check", code=1)


@pytest.mark.parametrize("options", [(), ("--json",)])
@pytest.mark.parametrize("streams", [("stdout",), ("stdout", "stderr")])
def test_output_that_cannot_be_written_changes_no_exit_code(kg, options, streams):
    def code(*words):
        with open(os.devnull) as unwritable:
            where = dict.fromkeys(streams, unwritable)
            return kg.start(*words, *options, env={"PYTHONUNBUFFERED": ""}, **where).wait()

    assert (code("pause"), code("pause", "--scope", "No Scope"), code("status")) == (0, 2, 2)
    kg("check", code=1)


def test_a_scope_that_nothing_uses_is_paused_with_a_warning(kg):
    kg.apply('[routines.digest]\nscope = "social"\n[mirrors]\nold = ["~/paused"]')
    kg("decide", "x", "--scope", "blog")
    assert "Did you mean social?" in kg("pause", "--scope", "socail", code=0).stderr
    for scope in ("social", "old", "blog", "fleet"):
        assert kg("pause", "--scope", scope, code=0).stderr == ""
