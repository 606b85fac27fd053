"""Logs of an outside system, for import."""

import json

from killgate.engine.importer import importing

from support.council import NAMES


def vote(cycle, seat="opus", verdict="PASS", confidence=0.9, **more):
    fields = {"cycle_id": cycle, "model_id": seat, "verdict": verdict}
    return {**fields, "confidence_score": confidence, **more}


def council(cycle, blocker=None, **more):
    return [vote(cycle, seat, "BLOCK" if seat == blocker else "PASS", **more) for seat in NAMES]


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def load(world, content, scope="old", complain=None, **options):
    """Import a path, rows, text or bytes, in this process."""
    path = content
    if isinstance(content, list | str | bytes):
        text = as_lines(content) if isinstance(content, list) else content
        path = world.home.path.parent / "source.log"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return importing.import_file(
        world.workspace, path, importing.ImportOptions(scope, **options), complain
    )
