import csv
import io
import json
import os
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from killgate.core.errors import KillgateError
from killgate.engine.history import cycles
from killgate.engine.importer import staging
from killgate.engine.records.votes import Vote
from killgate.engine.views import cycle, health, stats, timeline

from support.council import CASES, all_yes, external_seats
from support.logs import as_lines, council, load, vote
from support.waiting import wait_until

INCIDENTS = [json.loads(line) for line in (CASES / "incidents.jsonl").read_text().splitlines()]
GOOD = as_lines([vote(1)])
HEADER = "cycle,model_id,verdict,confidence_score,timestamp\n"


def as_csv(rows, delimiter=",", rename=str):
    names, out = list(dict.fromkeys(name for row in rows for name in row)), io.StringIO()
    writer = csv.writer(out, delimiter=delimiter)
    writer.writerows([map(rename, names), *([row.get(n, "") for n in names] for row in rows)])
    return out.getvalue()


CSV_HEADER = as_csv(INCIDENTS).splitlines()[0]


def test_the_incidents_import_whole(kg):
    told = kg.json("import", CASES / "incidents.jsonl")
    assert told["kinds"] == {"vote": 11, "halt": 1, "health": 1, "fix": 1}
    halted, passed, triggered = (kg.json("replay", number) for number in (417, 613, 790))
    assert (halted["status"], halted["cost_usd"], len(halted["votes"])) == ("halted", 0.002, 5)
    assert [(r["seat"], r["kind"]) for r in halted["reasons"]] == [("advocate", "dissent")]
    assert passed["status"] == "authorized"
    assert triggered["reasons"][0]["kind"] == "triggered"
    assert triggered["votes"][0]["confidence"] == 0.91
    assert {"STALE", "session_restart,"} <= set(kg("replay", 612).stdout.split())
    kg("verify", code=0)


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(INCIDENTS),
        json.dumps(INCIDENTS, indent=2),
        "\n".join(json.dumps(row, indent=1) for row in INCIDENTS),
        json.dumps({"votes": INCIDENTS}, indent=1),
        "\ufeff\r\n" + as_lines(INCIDENTS).replace("\n", "\r\n\r\n").rstrip(),
        as_lines({name.upper(): value for name, value in row.items()} for row in INCIDENTS),
        as_csv(INCIDENTS),
        as_csv(INCIDENTS).replace("\r\n", "\r"),
        "\ufeffCouncil log\n\n" + as_csv(INCIDENTS, "\t", lambda n: n.replace("_", " ").title()),
        "sep=;\n" + as_csv(INCIDENTS, ";").replace("0.", "0,") + ";;;\n",
        "\ufeff" + as_csv(INCIDENTS).replace("\r\n", "\r\n\ufeff" + CSV_HEADER + "\r\n", 2),
    ],
    ids=range(11),
)
def test_the_same_rows_saved_another_way_are_the_same(world, content):
    load(world, CASES / "incidents.jsonl")
    again = load(world, content)
    assert (again.added, again.skipped) == ({}, 14)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (GOOD + '{"cycle": 2, "model_id"\n' + GOOD, "line 2: it is not JSON"),
        ('{"cycle": 2, "model_id"\n' + GOOD, "line 1: it is not JSON"),
        (GOOD + "\n[1]\n", "line 3: it is not an object"),
        (as_lines([vote(1), vote(2, confidence=88)]), "line 2: confidence_score must be"),
        (as_lines([vote(1), vote(2, verdict="LIKELY")]), "line 2: verdict must be"),
        (as_lines([vote(None)]), "neither cycle nor cycle_id"),
        (as_lines([vote(1.5)]), "whole number"),
        (as_lines([vote(10**30)]), "whole number"),
        (as_lines([{**vote(1), "cycle": 2}]), "disagree"),
        (as_lines([vote(1, cost_usd=-1)]), "cost_usd must be"),
        (as_lines([vote(1, timestamp="09:30")]), "lacks its year"),
        (as_lines([vote(1, timestamp="2026-04-02 09:30 IST")]), "ambiguous zone"),
        (as_lines([{"loop_lag": "soon"}]), "loop_lag"),
        (as_lines([{"weather": "fine"}]), "it is no vote"),
        (GOOD.replace("}", ', "verdict": "BLOCK"}'), "verdict is given twice"),
        (GOOD + as_lines([vote(2, rationale="x" * 2**21)]), "line 2: it is over the limit"),
        (json.dumps([vote(1, rationale="x" * 2**21)]), "over the limit"),
        (GOOD + '{"a": ' + "[" * 9999 + "]" * 9999 + "}", "nested more than 64"),
        (GOOD.encode() + b'{"model_id": "\xff"}\n', "line 2: it is not UTF-8"),
        (GOOD.encode("utf-16"), "not UTF-8"),
        (json.dumps([vote(1), vote(2)], indent=1)[:-1], "Was the file cut"),
        (json.dumps([vote(1), vote(2)], indent=1)[:-20], "it is not JSON"),
        (json.dumps([vote(1), 7]), "line 1"),
        ("hello\nworld\n", "no CSV header"),
        (HEADER + "1,opus,PASS,0,9,2026-04-02\n", "line 2: it has 6 cells"),
        (HEADER + '1,"opus,PASS,0.9\n', "line 2: its quotes are broken"),
        (HEADER + "1.000,opus,PASS,0.9\n", "ambiguous"),
        (HEADER + "1,opus,PASS,0.9,02/04/2026\n", "2026-02-04 or 2026-04-02"),
        (HEADER + "1,a,PASS,1,13/04/2026\n2,a,PASS,1,04/13/2026\n", "line 3: .* day first"),
    ],
    ids=lambda value: value if len(value) < 32 and isinstance(value, str) else "",
)
def test_a_bad_row_is_named_and_nothing_is_imported(world, content, named):
    before = world.workspace.read().head
    with pytest.raises(KillgateError, match=named):
        load(world, content)
    assert world.workspace.read().head == before


@pytest.mark.parametrize(
    ("written", "options"),
    [
        ("2026-04-02 09:30:15", {}),
        ("2026-04-02T11:30:15+02:00", {}),
        ("Thu, 02 Apr 2026 09:30:15 GMT", {}),
        ("Thu Apr 02 2026 11:30:15 GMT+0200 (Central European Summer Time)", {}),
        ("April 2, 2026 9:30:15 AM", {}),
        ("2026/04/02 09:30:15", {}),
        (20260402093015, {}),
        (1775122215, {}),
        (1775122215000, {}),
        ("02.04.2026 11:30:15", {"day_first": True, "zone": ZoneInfo("Europe/Berlin")}),
        ("4/2/26 9:30:15", {"day_first": False}),
    ],
)
def test_times_are_read_as_people_save_them(world, written, options):
    load(world, [vote(1, timestamp=written)], **options)
    assert world.bodies(Vote)[0].timestamp == "2026-04-02T09:30:15.000Z"


def test_twelve_digits_are_a_date_and_not_milliseconds(world):
    load(world, [vote(1, timestamp=202604020930)])
    assert world.bodies(Vote)[0].timestamp == "2026-04-02T09:30:00.000Z"


def test_votes_that_say_the_same_keep_their_own_details(world):
    first = vote(1, confidence=1, rationale="why", cost_usd=0.5, latency_ms=7, timestamp=1775122215)
    load(world, [first, vote(2, confidence=1), vote(3, confidence="1.00")])
    _, second, third = world.bodies(Vote)
    assert second == Vote("opus", True, Decimal(1))
    assert str(third.confidence) == "1.00"
    with pytest.raises(KillgateError, match="line 2: confidence_score must be"):
        load(world, [first, vote(2, confidence=True)])


def test_fingerprints_stay_as_ledgers_hold_them(world):
    load(world, [INCIDENTS[n] for n in (0, 5, 6, 7)])
    assert json.loads(world.records("fingerprints")[0].data)["rows"] == [
        2455273198567839381,
        -2189952366935576563,
        -8296053720142702258,
        4895486776531613948,
    ]


@pytest.mark.parametrize(
    ("cells", "latency"),
    [("0,9;1.250", 1250), ("0.9;1,250", 1250), ("0.9;843.617", 844), ("0,9;843,617", 844)],
)
def test_a_latency_is_read_by_the_decimal_mark_of_its_row(world, cells, latency):
    load(world, f"cycle;model_id;verdict;confidence;latency_ms\n1;a;PASS;{cells}\n")
    assert world.bodies(Vote)[0].latency_ms == latency


def test_a_halt_record_knows_its_seat_in_any_letter_case(world):
    load(world, [*council(1, "gpt"), {"blocking_model": " GPT", "cycle_id": 1}])
    assert stats.stats(world.workspace.snapshot()).single_dissent_halts == 1


def test_a_later_date_settles_the_order_of_day_and_month(world):
    load(world, HEADER + "1,a,PASS,81%,02/04/2026\n2,a,PASS,0.9,21/04/2026\n")
    first = world.bodies(Vote)[0]
    assert (first.timestamp[:10], first.confidence) == ("2026-04-02", Decimal("0.81"))


def test_twins_are_both_kept_and_a_grown_file_adds_only_its_growth(world):
    twin = {"loop_lag": 5}
    assert load(world, [twin, twin]).added == {"health": 2}
    assert load(world, [twin, twin]).added == {}
    grown = load(world, [twin, twin, vote(1), twin])
    assert (grown.added, grown.skipped) == ({"vote": 1, "health": 1}, 2)


def test_a_killed_import_is_finished_by_two_at_once(kg, tmp_path):
    path = tmp_path / "big.jsonl"
    path.write_text(as_lines(row for n in range(2000) for row in council(n, n % 100 or "gpt")))
    first = kg.start("import", path)
    wait_until(lambda: kg.records("import"))
    first.kill()
    first.wait()
    assert [one.wait() for one in [kg.start("import", path) for _ in "ab"]] == [0, 0]
    assert len(kg.records("vote")) == 10_000
    assert kg.json("import", path).items() >= {"imported": 0, "cycles": 2000, "halts": 20}.items()


def test_a_scope_is_imported_or_live(world):
    world.decide("live", all_yes(), scope="ads")
    with pytest.raises(KillgateError, match="ads is live"):
        load(world, GOOD, "ads")
    load(world, GOOD)
    with pytest.raises(KillgateError, match="imported history"):
        world.decide("live", all_yes(), scope="old")


def test_imported_history_sets_nothing_off(make_world):
    world = make_world("[budget]\nusd_per_day = 1\n" + external_seats())
    today = datetime.fromtimestamp(world.clock()).astimezone().isoformat()
    alarming = vote(1, cost_usd=50, self_halt=True, kill_gate_result="TRIGGERED", timestamp=today)
    load(world, [*INCIDENTS, alarming])
    shown = health.health_view(world.workspace.snapshot())
    assert (shown.imported, shown.signals[1].value) == ("old", "STALE")
    assert world.decide("go on", all_yes()).status == "authorized"
    assert world.records("escalation", "alarm", "notice", "pause", "retry") == []


def test_a_ruling_keeps_the_floor_of_its_import(world):
    load(world, [vote(1, confidence=0.75)])
    world.apply("[council]\nmin_confidence = 0.8\n")
    load(world, [vote(1, "gpt", confidence=0.75), vote(2, confidence=0.75)])
    strip = cycle.strip(world.workspace.snapshot(), 9)
    assert (strip.statuses, strip.halts) == (("authorized", "halted"), 1)


def test_a_halt_record_stands_though_every_vote_passed(world):
    load(world, [*council(1), {"halt_reason": "by hand", "cycle_id": 1}])
    [decision] = cycle.cycle_view(world.workspace.snapshot(), "old", 1).decisions
    assert (decision.gate, decision.reasons[0].detail) == ("HALT", "by hand")


def test_a_log_with_its_newest_first_replays_oldest_first(world):
    load(world, [vote(n, timestamp=f"2026-04-0{n}T10:00Z") for n in (3, 2, 1)])
    now = world.workspace.snapshot()
    assert [row.cycle for row in cycle.page(now)] == [3, 2, 1]
    assert timeline.locate(now, "2026-04-02 18:00 UTC") == timeline.locate(now, "2")


def test_secrets_are_masked_and_a_pipe_is_read(kg):
    key = "sk-" + "a" * 30
    kg("import", "-", input=as_lines([vote(1, rationale=f"it used {key}")]), code=0)
    assert kg.records("vote")[0]["data"]["reasoning"] == "it used [masked]"
    assert key not in kg("import", "-", input=as_lines([vote(1, verdict=key)]), code=2).stderr


def test_an_import_succeeds_with_its_output_closed(kg):
    kg("import", CASES / "incidents.jsonl", preexec_fn=lambda: os.close(1), code=0)


def test_skipping_a_bad_vote_never_makes_its_cycle_pass(kg):
    rows = as_lines([vote(1), vote(1, "gpt", "BLOCK", 88)]) + "{broken\n" + as_lines([vote(2)])
    done = kg("import", "-", "--skip-bad", input=rows, code=0)
    assert "line 2" in done.stderr and "line 3" in done.stderr
    assert [kg.json("replay", n)["status"] for n in (1, 2)] == ["halted", "authorized"]


ROWS = st.builds(vote, st.integers(0, 6), st.sampled_from("ab"), st.sampled_from(["PASS", "BLOCK"]))
ROWS |= st.fixed_dictionaries({"cycle": st.integers(0, 6), "halt_reason": st.just("no")})
ROWS |= st.fixed_dictionaries({"cycle": st.integers(0, 6), "loop_lag": st.just(1)})


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(ROWS, min_size=1, max_size=14))
def test_the_carried_totals_agree_with_a_recount_at_every_record(world, monkeypatch, rows):
    monkeypatch.setattr(staging, "BATCH_ROWS", 3)
    start = world.workspace.read().head.seq
    load(world, rows, scope := f"s{start}")
    for seq in range(start + 1, world.workspace.read().head.seq + 1):
        then = world.workspace.past(seq)
        listed = cycle.page(then, scope=scope)
        halts = sum(row.status == "halted" for row in listed)
        assert cycles.totals(then.reader, scope) == (len(listed), halts)
    assert len(listed) == len({row.get("cycle", row.get("cycle_id")) for row in rows})
    assert stats.stats(then, scope).halts == halts


def test_another_zone_does_not_make_rows_new(world):
    rows = HEADER + '"1,417",a,PASS,0.9,2026-04-02 09:30\n'
    assert load(world, rows).assumed_utc
    assert load(world, rows, zone=ZoneInfo("Asia/Tokyo")).added == {}
    assert world.records("vote")[0].cycle == 1417


@pytest.mark.parametrize("parts", [[(1, 2, 3, 4, 5)], [(4, 5), (1, 3), (2,)]])
def test_replay_finds_its_way_across_batches(world, monkeypatch, parts):
    monkeypatch.setattr(staging, "BATCH_ROWS", 2)
    for days in parts:
        verdicts = {day: "BLOCK" if day == 3 else "PASS" for day in days}
        load(world, [vote(d, "a", verdicts[d], timestamp=f"2026-04-0{d}T10:00Z") for d in days])
    load(world, [{"loop_lag": lag, "timestamp": "2026-04-09"} for lag in range(5)])
    now, order = world.workspace.snapshot(), [day for days in parts for day in days]
    for day in range(1, 6):
        assert timeline.locate(now, f"2026-04-0{day}T12:00Z") == timeline.locate(now, f"old/{day}")
    assert timeline.locate(now, "2001-01-01") == timeline.locate(now, "1")
    assert [row.cycle for row in cycle.page(now)] == order[::-1]
    assert cycle.newest_decision(now).cycle == order[-1]
    seq, walked = 1, []
    while step := timeline.cycle_beside(now, seq, later=True):
        walked.append(step.cycle)
        seq = step.last
    assert walked == order
    assert timeline.halt_beside(now, 1, later=True) == timeline.locate(now, "3")
    assert [mark.seq for mark in timeline.timeline(now, 9).marks] == [timeline.locate(now, "3")]


@pytest.mark.parametrize("scope", ["main", "fleet"])
def test_the_default_live_scopes_take_no_import_even_before_their_first_use(kg, scope):
    row = '{"cycle": 1, "model_id": "a", "verdict": "PASS", "confidence_score": 0.9}'
    assert "kept for live work" in kg("import", "-", "--scope", scope, input=row, code=2).stderr
    assert not kg.records("import")
