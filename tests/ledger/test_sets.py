"""Named sets grow with their changes, and are read in proportion to their size."""

import random
from contextlib import closing, nullcontext

import pytest

from killgate.store import sqlite
from killgate.store.ledger import Ledger
from killgate.store.writer import Author


class Counting(sqlite.Sqlite):
    rows_read = 0

    def query(self, sql, parameters=()):
        rows = super().query(sql, parameters)
        self.rows_read += len(rows)
        return rows


@pytest.fixture
def ledgers(tmp_path):
    """Two writers of one file."""
    sqlite.create(tmp_path / "ledger.db")

    def opened():
        backend = Counting(tmp_path / "ledger.db", lambda: nullcontext(True))
        return closing(Ledger(backend, tmp_path / "ledger.head", tmp_path / "bells"))

    with opened() as first, opened() as second:
        yield first, second


def write(ledger):
    return ledger.write(Author("ops", "srv"), lambda: 0.0)


def turn_over(ledger, size, changes):
    with write(ledger) as tx:
        for n in range(size + changes):
            tx.include("queue", f"m{n}", "main")
            tx.exclude("queue", f"m{n - size}", "main")


def test_a_set_is_the_same_to_every_writer_and_at_every_earlier_seq(ledgers):
    ledgers[1].backend.format = 1  # so that whole sets and single changes are mixed
    chance, expected, history = random.Random(1), [], {}
    for _ in range(150):
        with write(chance.choices(ledgers, weights=(9, 1))[0]) as tx:
            for member in chance.choices("abcdefg", k=6):
                assert tx.has_member("s", member) == (member in expected)
                if chance.random() < 0.5:
                    tx.include("s", member, "main")
                    expected = list(dict.fromkeys([*expected, member]))
                else:
                    tx.exclude("s", member, "main")
                    expected = [other for other in expected if other != member]
                assert tx.count_members("s") == len(expected)
                history[tx.head.seq] = tuple(expected)
    assert {seq: ledgers[0].read(seq).members("s") for seq in history} == history


def test_a_change_that_is_rolled_back_is_forgotten(ledgers):
    turn_over(ledgers[0], size=1, changes=0)
    with pytest.raises(KeyError), write(ledgers[0]) as tx:
        tx.exclude("queue", "m0", "main")
        raise KeyError
    with write(ledgers[0]) as tx:
        assert tx.members("queue") == ("m0",)


def test_a_large_set_costs_a_few_bytes_for_each_change(ledgers):
    turn_over(ledgers[0], size=2000, changes=5000)
    [(stored,)] = ledgers[0].backend.query("SELECT sum(length(data)) FROM records")
    assert stored < 30 * (2000 + 2 * 5000)


def test_reading_a_set_costs_its_size_and_not_its_history(ledgers):
    ledger = ledgers[0]
    turn_over(ledger, size=20, changes=3000)
    for seq in range(100, 6000, 97):
        ledger.backend.rows_read = 0
        assert ledger.read(seq).count_members("queue") in (20, 21)
        assert ledger.backend.rows_read < 70


def test_an_open_writer_reads_only_what_others_have_changed(ledgers):
    turn_over(ledgers[0], size=500, changes=0)
    ledgers[0].backend.rows_read = 0
    for n in range(10):
        for ledger, member in zip(ledgers, (f"a{n}", f"b{n}"), strict=True):
            with write(ledger) as tx:
                tx.include("queue", member, "main")
    assert ledgers[0].backend.rows_read < 20
    assert ledgers[0].read().count_members("queue") == 520
