"""Councils and votes for tests."""

import json
import sys
from pathlib import Path

CASES = Path(__file__).parent.parent / "cases"
NAMES = ("opus", "gpt", "gemini", "qwen", "advocate")


def external_seats(names=NAMES):
    return "".join(f'[[council.seats]]\nname = "{n}"\nprovider = "external"\n' for n in names)


def command_seat(name, script, **settings):
    """A seat that runs a shell script."""
    fields = {"name": name, "provider": "command", "command": ["sh", "-c", script], **settings}
    return table("[council.seats]", **fields)


def python_seat(name, code, **settings):
    fields = {"name": name, "provider": "command", "command": [sys.executable, "-Sc", code]}
    return table("[council.seats]", **fields, **settings)


def table(name, /, **fields):
    return f"[{name}]\n" + "".join(
        f"{key} = {json.dumps(value)}\n" for key, value in fields.items()
    )


def says(answer):
    """A shell script that prints an answer."""
    return f"printf '%s' '{json.dumps(answer)}'"


def yes(seat="any", confidence=0.9, **more):
    vote = {"model_id": seat, "vote": "PROCEED", "confidence": confidence}
    return {**vote, "kill_gate_result": "CLEAR", "reasoning": "fine", **more}


def no(seat="any", confidence=0.8, **more):
    return yes(seat, confidence, **{"vote": "HALT", "reasoning": "too risky", **more})


def all_yes(names=NAMES):
    return [yes(name) for name in names]


def all_but(*others, names=NAMES):
    """Yes from every seat but those whose votes are given."""
    given = {vote["model_id"]: vote for vote in others}
    return [given.get(name, yes(name)) for name in names]


def ballots(choices, names=NAMES, **more):
    """One for each letter; a dash is a seat that casts none."""
    return [
        {"model_id": name, "choice": choice, "confidence": 0.9, "reasoning": "so it is", **more}
        for name, choice in zip(names, choices, strict=True)
        if choice != "-"
    ]


def saved(path, value):
    path.write_text(json.dumps(value))
    return path
