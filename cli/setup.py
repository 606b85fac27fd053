"""`init`, `apply` and `token`."""

import json
from argparse import ArgumentParser, Namespace

from killgate.agents import installing
from killgate.cli import output
from killgate.cli.operator import operator_for
from killgate.core import governed_env
from killgate.core.home import Home
from killgate.core.text import counted
from killgate.engine.policy import applied_policy, starter
from killgate.engine.service.governed import Governed
from killgate.lever.agent_hooks import AGENTS


def init_arguments(parser: ArgumentParser) -> None:
    """Add the options of `init`."""
    parser.add_argument(
        "--council", action="store_true", help="seat a model for each key or local server found"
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
        seats = len(done.applied.policy.council.seats)
        output.say(f"Made the home at {home.path}, with {counted(seats, 'seat')}.", "")
        _show_token(done.token)
        if done.offered:
            output.say("", *_offer_in_words(done.offered, seated=args.council))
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
    """Put killgate.toml in force, and print what that changes."""
    with operator_for(Home.find(args.home)) as operator:
        applied, changes = operator.apply()
        voided = operator.made_void_by_apply() if changes else []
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
    output.say(f"Policy {applied.id} is in force{'' if changes else ', with no change'}.")
    return output.YES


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


def _offer_in_words(offered: list[starter.Offer], *, seated: bool) -> list[str]:
    found = ", ".join(offer.found for offer in offered)
    budget = f"with a budget of ${starter.USD_PER_DAY} a day"
    if seated:
        return [
            f"Found {found}: each has a seat, {budget}.",
            "`killgate doctor` tries them, and `killgate exam` measures how well they judge.",
        ]
    return [
        f"Found {found}: killgate.toml offers a seat for each, {budget}.",
        "Remove the # from those that you want, and run `killgate apply`.",
    ]


def _show_token(issued: str) -> None:
    output.say(
        "The operator's token, for scripts with no terminal. It is shown only once:",
        f"  {governed_env.TOKEN}={issued}",
    )


def _next_steps() -> list[tuple[str, str]]:
    found = ", ".join(filter(installing.is_present, AGENTS))
    protect = ("killgate hook all --install", f"protect your agents: {found}")
    gate = ('killgate decide "say hi" --wait -- echo hi', "gate an action")
    return [
        protect if found else gate,
        ("killgate", "open the console"),
        ("killgate audit", "find jobs that a pause would miss"),
        ("killgate apply", "after you edit killgate.toml"),
    ]
