"""A commit is on the disk before anything acts on it."""

FULL = 2


def test_every_connection_that_writes_syncs_each_commit(make_world):
    workspace = make_world().workspace
    for _ in ("as first opened", "opened again"):
        with workspace.write() as tx:
            assert tx.backend.query("PRAGMA synchronous") == [(FULL,)]
            assert tx.backend.query("PRAGMA fullfsync") == [(1,)]  # macOS needs this as well
        workspace.ledger.close()
