import sqlite3
from contextlib import closing

from markdown_it import MarkdownIt

from killgate.engine.records import actions, record_summaries
from killgate.engine.records.health import Fix
from killgate.engine.views import report, report_text

from support.council import CASES, all_but, all_yes, command_seat, no, says, yes

HOSTILE = "\x1b[2J\u202e <script>x</script> [a](http://x) | **b**\n# Ruling\n```"


def told(world, cycle=1):
    found = report.report(world.workspace.snapshot(), "main", cycle)
    return " ".join(" ".join(report_text.as_lines(found)).split())


def test_a_real_run_is_explained_from_proposal_to_outcome(bare):
    kg = bare.init(command_seat("opus", says(yes(reasoning="it is reversible", cost_usd=0.002))))
    kg("directive", "add", "No refunds", operator=True, code=0)
    kg("decide", "post it", "--", "sh", "-c", "exit 7", code=7)
    kg.apply("[council]\nmin_confidence = 0.99\n")
    text = " ".join(kg("replay", "1", code=0).stdout.split())
    policy = kg.records("proposal")[0]["data"]["policy"]
    for part in ("authorised", "sh -c 'exit 7'", "No refunds", "it is reversible", "0.70", policy):
        assert part in text
    assert "failed, exit 7" in text and "$0.002" in text
    assert "The newest is main/1" in kg("replay", "2", code=2).stderr


def test_a_first_halt_tells_of_the_retry_and_who_answered(world):
    world.decide("refund", all_but(no("gpt")))
    world.approve(world.decide("refund", all_but(no("gpt"))).escalation, note="checked")
    world.decide("refund")
    world.decide("refund", all_but(no("gpt")))
    world.clock.advance(days=90)
    text = told(world)
    assert "main/1 halted at attempt 1 (this cycle) main/2 halted at attempt 2" in text
    assert "main/3 authorised" in text and "main/4" not in text
    assert "approved by" in text and 'noting "checked" (used by cycle 3)' in text
    assert "by a person's approval" in told(world, 3)


def test_a_paused_cycle_names_the_hold_after_it_is_lifted(world):
    world.pause()
    world.decide("post", all_yes())
    world.resume()
    assert "Flags global paused since" in told(world)


def test_a_repair_names_the_fix_that_proposed_it(world):
    digest = actions.propose("main", "restart it").digest
    with world.workspace.write() as tx:
        tx.append(Fix("session_restart", "council_session_stale", None, None, "", digest), "main")
    world.decide("restart it", all_yes(), purpose="repair")
    world.decide("post", all_yes())
    assert "Fix session_restart, for council_session_stale" in told(world)
    assert "session_restart" not in told(world, 2)


def test_an_edited_record_is_pointed_out(world):
    world.decide("post", all_but(no("gpt")))
    assert "each matches" in told(world)
    with closing(sqlite3.connect(world.home.ledger)) as db, db:
        db.execute("DROP TRIGGER no_update")
        db.execute("UPDATE records SET data = replace(data, 'too risky', 'x') WHERE kind = 'vote'")
    assert "BROKEN at record" in told(world)


def test_the_log_tells_of_routines_and_imports_in_words(kg):
    kg("run", "digest", "--", "sh", "-c", "exit 3", code=3)
    kg("import", CASES / "incidents.jsonl", code=0)
    text = kg("log").stdout
    assert "digest failed after" in text and "breach: council_session STALE" in text
    assert "14 rows imported" in text and "fingerprints" not in text


def test_text_stays_text(world):
    votes = all_but(no("gpt", reasoning=HOSTILE), yes("qwen", HOSTILE))
    world.decide(HOSTILE, votes, payload=HOSTILE, command=["echo", HOSTILE])
    world.decide(HOSTILE.replace("\n", " "), votes, command=["echo", "`<b>`"])
    for cycle in (1, 2):
        found = report.report(world.workspace.snapshot(), "main", cycle)
        lines, page = list(report_text.as_lines(found)), report_text.as_markdown(found)
        html = MarkdownIt().enable("table").render(page)
        assert not {"\x1b", "\u202e"} & set("".join([*lines, page]))
        assert not any(tag in html for tag in ("<script", "<a ", "<strong>b", "<b>", "<h1>Ruling"))
        assert html.count("<td>") == 5 * 6
        assert "# Ruling" not in lines
    assert all(record_summaries.line_of(record).text.isprintable() for record in world.records())
