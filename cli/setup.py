"""`init`, `apply` and `token`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Collection

from killgate.cli import output
from killgate.cli.operator import operator_for
from killgate.core import governed_env
from killgate.core.home import FLEET, MAIN, Home
from killgate.core.text import did_you_mean, one_line
from killgate.engine.policy import applied_policy
from killgate.engine.records import scope_totals
from killgate.engine.service.governed import Governed
from killgate.lever import coverage


def init_arguments(parser: ArgumentParser) -> None:
    """Add the options of `init`."""
    parser.add_argument(
        "--council", action="store_true", help="have each model that is found vote on risky calls"
    )
    parser.add_argument(
        "--grants", choices=("print", "apply"), help="the database roles of a shared ledger"
    )


def init(args: Namespace) -> int:
    """Create the home, and say what to do next. It is safe to repeat."""
    home = (Home.find if governed_env.inherited() else Home.named)(args.home)
    done = Governed(home).initialise(council=args.council)
    if args.json:
        output.emit({"home": home.path, "token": done.token, "policy": done.applied.id})
    elif done.token is None:
        if not args.grants:
            output.say(f"The home at {home.path} is set up already.")
        if applied_policy.edits_are_waiting(home, done.applied):
            output.warn(applied_policy.EDITS_WAITING)
    else:
        from killgate.cli import welcome  # it loads the readers of every scheduler

        output.say(f"Made the home, for your settings and records: {home.path}", "")
        _show_token(done.token)
        output.say("", *welcome.lines(done.applied.policy, done.offered))
        if done.applied.policy.store.url_env and not args.grants:
            output.say(
                "", "This host is on the shared ledger. Pauses reach it by `killgate watch`."
            )
            output.say("`killgate init --grants print` shows the roles for agents and operators.")
    if args.grants:
        _grant(home, apply=args.grants == "apply")
    elif done.applied.policy.store.url_env and done.token is None:
        _upgrade(home)
    return output.YES


def apply(args: Namespace) -> int:
    """Put killgate.toml in force, and print what that changes."""
    with operator_for(Home.find(args.home)) as operator:
        applied, changes = operator.apply()
        voided = operator.made_void_by_apply() if changes else []
        scopes_in_use = set(scope_totals.live_scopes(operator.snapshot().reader))
    if args.json:
        output.emit({"policy": applied.id, "changes": changes, "voided": voided})
        return output.YES
    for change in changes:
        old, new = (json.dumps(value, default=float) for value in (change.old, change.new))
        if change.old is None:
            output.say(f"+ {change.key} = {new}")
        elif change.new is None:
            output.say(f"- {change.key} = {old}")
        else:
            output.say(f"~ {change.key}: {old} -> {new}")
    for what in voided:
        output.say(f"This voids {what}")
    for scope in sorted(set(applied.policy.shadow.scopes) - {MAIN, FLEET} - scopes_in_use):
        output.warn(
            f"[shadow] names the scope {scope}, which nothing has used yet. Python agents and "
            "`decide` work in main, and coding agents and MCP servers in fleet."
        )
    _warn_of_mistyped_routines(Home.find(args.home), applied.policy.routines)
    output.say(f"Policy {applied.id} is in force{'' if changes else ', with no change'}.")
    return output.YES


def _warn_of_mistyped_routines(home: Home, declared: Collection[str]) -> None:
    audited = {row[0] for source in coverage.sources(home).values() for row in source.rows}
    audited.update(routine.name for routine in coverage.scheduled(home))
    for name in sorted(set(declared) - audited):
        if hint := did_you_mean(name, audited.difference(declared)):
            output.warn(one_line(f"No audited job is the routine {name}. {hint}"))


def token(args: Namespace) -> int:
    """Replace the operator's token, and print the new one."""
    with operator_for(Home.find(args.home)) as operator:
        issued = operator.issue_token()
    if args.json:
        output.emit({"token": issued})
    else:
        _show_token(issued)
        output.say("", "The old token no longer works.")
    return output.YES


def _upgrade(home: Home) -> None:
    with Governed(home) as service:
        if service.upgrade_shared_ledger():
            output.warn("The shared ledger is upgraded. Every host now needs this release.")


def _grant(home: Home, *, apply: bool) -> None:
    with operator_for(home) as operator:
        script = operator.database_roles(apply=apply)
    output.say("The roles killgate_agent and killgate_operator are granted." if apply else script)


def _show_token(issued: str) -> None:
    output.say(
        "Keep this token, which is shown only once. A script needs it to approve or",
        "resume; you at a terminal do not.",
        f"  {governed_env.TOKEN}={issued}",
    )
