"""A durable decision in other tools: five votes and a ruling synced, the act, its outcome."""

import hashlib
import json
import os
import sqlite3
from itertools import count
from typing import TypedDict

from killgate.store import sqlite
from killgate.store.record import stamp

os.environ.update(LANGSMITH_TRACING="false", OTEL_SDK_DISABLED="true", DO_NOT_TRACK="1")


def ruled(votes):
    return all(vote["verdict"] == "PASS" and vote["confidence_score"] >= 0.7 for vote in votes)


def bare_sqlite(path, votes):
    """The limit: the same eight records in a hash chain, with no index and no rule."""
    db = sqlite3.connect(path, isolation_level=None)
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "CREATE TABLE chain (seq INTEGER PRIMARY KEY, data TEXT, hash BLOB);"
        "INSERT INTO chain VALUES (0, '', x'00')"
    )

    def commit(bodies):
        db.execute("BEGIN IMMEDIATE")
        [(digest,)] = db.execute("SELECT hash FROM chain ORDER BY seq DESC LIMIT 1")
        rows = []
        for text in map(json.dumps, bodies):
            digest = hashlib.sha256(digest + text.encode()).digest()
            rows.append((text, digest))
        db.executemany("INSERT INTO chain (data, hash) VALUES (?, ?)", rows)
        db.execute("COMMIT")

    def decide():
        commit([votes[0], *votes, votes[0]])
        commit([votes[0]])

    return decide


def bare_ledger(path, votes):
    """Eight rows in killgate's own table, with its indexes. Nothing is judged, built or hashed."""
    sqlite.create(path)
    db = sqlite3.connect(path, isolation_level=None)
    db.execute("PRAGMA synchronous = FULL")
    insert = "INSERT INTO records VALUES (NULL, ?, ?, 'main', ?, ?, 'user', 'host', ?, ?)"
    when, data, digest, cycles = stamp(0), json.dumps(votes[0]), "0" * 64, count()

    def decide():
        cycle = next(cycles)
        for kinds in (("proposal", *["vote"] * 5, "ruling"), ("outcome",)):
            keys = [*[None] * (len(kinds) - 1), "tally:main"]
            rows = [(when, k, cycle, key, data, digest) for k, key in zip(kinds, keys, strict=True)]
            db.execute("BEGIN IMMEDIATE")
            db.executemany(insert, rows)
            db.execute("COMMIT")

    return decide


def dbos(url, votes):
    """At its leanest: one step holds all the votes, and the workflow's result is the outcome."""
    from dbos import DBOS

    if url.startswith("sqlite"):  # WAL is twice as fast as what it ships with
        sqlite3.connect(url.removeprefix("sqlite:///")).execute("PRAGMA journal_mode = WAL")
    DBOS.destroy(destroy_registry=True)
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})

    @DBOS.step()
    def council():
        return votes, ruled(votes)

    @DBOS.workflow()
    def decide(text):
        return "done" if council()[1] else "halted"

    DBOS.launch()
    return lambda: decide("post the digest")


def toolkit(path, votes):
    """Microsoft's flight recorder, committing each write. It syncs none before the action."""
    from agent_control_plane.flight_recorder import FlightRecorder

    recorder = FlightRecorder(str(path), enable_batching=False)

    def decide():
        trace = recorder.start_trace("bench", "post", {"votes": votes, "ruling": ruled(votes)})
        recorder.log_success(trace, "done")

    return decide


def toolkit_call(path):
    """Microsoft's policy engine on two rules, and its recorder writing before and after a call."""
    from agent_control_plane.flight_recorder import FlightRecorder
    from agentmesh.governance.policy import PolicyEngine

    engine = PolicyEngine(conflict_strategy="deny_overrides")
    engine.load_yaml(
        """
        apiVersion: governance.toolkit/v1
        name: bench
        agents: ["*"]
        default_action: deny
        rules:
        - {name: small, condition: "action.amount < 50", action: allow}
        - {name: large, condition: "action.amount > 500", action: deny}
        """
    )
    recorder = FlightRecorder(str(path), enable_batching=False)
    orders = count()

    def call():
        arguments = {"order": f"A{next(orders)}", "amount": 20}
        if not engine.evaluate("support", {"action": {"type": "refund", **arguments}}).allowed:
            raise RuntimeError("The toolkit refused the call.")
        recorder.log_success(recorder.start_trace("support", "refund", arguments), "done")

    return call


def stop_dbos():
    from dbos import DBOS

    DBOS.destroy(destroy_registry=True)


def langgraph(path, votes):
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import START, StateGraph

    class State(TypedDict, total=False):
        text: str
        votes: list
        authorised: bool
        outcome: str

    graph = StateGraph(State)
    graph.add_node("council", lambda _: {"votes": votes, "authorised": ruled(votes)})
    graph.add_node("act", lambda _: {"outcome": "done"})
    graph.add_edge(START, "council").add_edge("council", "act")
    app = graph.compile(SqliteSaver(sqlite3.connect(path, check_same_thread=False)))
    threads = count()

    def decide():
        config = {"configurable": {"thread_id": str(next(threads))}}
        app.invoke({"text": "post the digest"}, config, durability="sync")

    return decide
