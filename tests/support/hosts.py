"""Homes on a shared ledger."""

import psycopg

from support.waiting import wait_until


def use(shell, url):
    (shell.home / "secrets.env").write_text(f"LEDGER_URL={url}\n")


def watched(*shells):
    for shell in shells:
        shell.start("watch")
    wait_until(
        lambda: sum(h["in_contact"] for h in shells[0].json("hosts")["hosts"]) == len(shells)
    )


def rows(url, sql):
    with psycopg.connect(url) as connection:
        return connection.execute(sql).fetchall()
