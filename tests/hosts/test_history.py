"""Totals over the whole ledger are the same on either database."""

from pathlib import Path

from support.council import NAMES, all_but, all_yes, external_seats, no, saved
from support.logs import as_lines, vote
from support.shell import Shell


def test_stats_and_whatif_are_the_same_on_postgres_as_on_sqlite(postgres, join, tmp_path):
    # Seat by seat and newest first, so the order of the records is not that of their cycles.
    rows = [
        vote(cycle, seat, confidence=0.6 + (cycle + place) % 40 / 100, reasoning='"so"\nthen ☃')
        for place, seat in enumerate(NAMES)
        for cycle in range(900, 0, -1)
    ]
    Path("old.jsonl").write_text(as_lines(rows))
    shared = join("srv", postgres.new_url(), external_seats())
    found = []
    for host in (shared, Shell(tmp_path / "alone").init(external_seats())):
        host("import", "old.jsonl", code=0)
        host("decide", "post", "--votes", saved(tmp_path / "yes.json", all_yes()), code=0)
        host("decide", "mail", "--votes", saved(tmp_path / "no.json", all_but(no("gpt"))), code=77)
        totals = host.json("stats")
        flips = host.json("whatif", "--without", "gpt")["flipped"]
        found.append((totals["judged"], totals["halts_by_cause"], totals["seats"], flips))
    assert found[0] == found[1]
    assert found[0][0] == 902
    assert found[0][-1]
