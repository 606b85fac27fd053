"""`init`, `apply` and `token`."""

import json
import os
from argparse import ArgumentParser, Namespace

from killgate.cli import output
from killgate.core import governed_env
from killgate.core.home import Home
from killgate.core.text import counted
from killgate.engine.maintenance import setup
from killgate.engine.policy import applied_policy, starter
from killgate.engine.workspace import config_file
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import authority


def init_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--grants", choices=("print", "apply"), help="the database roles of a shared ledger"
    )


def init(args: Namespace) -> int:
    home = (Home.find if governed_env.inherited() else Home.named)(args.home)
    done = setup.initialise(home)
    if args.json:
        output.emit({"home": home.path, "token": done.token, "policy": done.applied.id})
    elif done.token is None:
        if not args.grants:
            output.say(f"The home at {home.path} is set up already.")
        if applied_policy.edits_are_waiting(home, done.applied):
            output.warn(applied_policy.EDITS_WAITING)
    else:
        seats = len(done.applied.policy.council.seats)
        output.say(f"Made the home at {home.path}, with {counted(seats, 'seat')}.", "")
        _show_token(done.token)
        if done.wrote_config and (keys := starter.keys_found(os.environ)):
            output.say("", f"Found {', '.join(keys)}: killgate.toml offers a seat for each.")
        output.say("", "Next:", *output.table(_next_steps(), "  "))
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
    with Workspace(Home.find(args.home)) as workspace:
        applied, changes = config_file.apply(workspace)
    if args.json:
        output.emit({"policy": applied.id, "changes": changes})
        return output.YES
    for change in changes:
        old, new = (json.dumps(value, default=float) for value in (change.old, change.new))
        if change.old is None:
            output.say(f"+ {change.key} = {new}")
        elif change.new is None:
            output.say(f"- {change.key} = {old}")
        else:
            output.say(f"~ {change.key}: {old} -> {new}")
    output.say(f"Policy {applied.id} is in force{'' if changes else ', with no change'}.")
    return output.YES


def token(args: Namespace) -> int:
    home = Home.find(args.home)
    authority.require_operator(home, "token")
    issued = authority.issue_token(home)
    if args.json:
        output.emit({"token": issued})
    else:
        _show_token(issued)
        output.say("", "The old token no longer works.")
    return output.YES


def _upgrade(home: Home) -> None:
    from killgate.engine.hosts import joining

    with Workspace(home, read_only=True) as workspace:
        if joining.upgrade(workspace):
            output.warn("The shared ledger is upgraded. Every host now needs this release.")


def _grant(home: Home, *, apply: bool) -> None:
    from killgate.engine.hosts import joining

    with Workspace(home, read_only=True) as workspace:
        script = joining.grants(workspace, apply=apply)
    output.say("The roles killgate_agent and killgate_operator are granted." if apply else script)


def _show_token(issued: str) -> None:
    output.say(
        "The operator's token, for scripts with no terminal. It is shown only once:",
        f"  {governed_env.TOKEN}={issued}",
    )


def _next_steps() -> list[tuple[str, str]]:
    return [
        ("killgate", "open the console"),
        ('killgate decide "say hi" --wait -- echo hi', "gate an action"),
        ("killgate audit", "find jobs that a pause would miss"),
        ("killgate apply", "after you edit killgate.toml"),
    ]
