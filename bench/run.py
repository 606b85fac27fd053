"""Print every speed goal as a ratio from this one run. Arguments name the parts to run."""

import os
import platform
import sqlite3
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "tests"))  # for its terminal, servers and PostgreSQL


def main(chosen):
    import calls
    import commands
    import crowd
    import deciding
    import hosts
    import measuring
    import phone
    import scale
    import scratch
    import viewers
    import watching

    parts = (
        watching.year,
        commands.starts,
        commands.hook,
        commands.pause,
        commands.many_jobs,
        commands.output,
        commands.audit,
        viewers.console,
        viewers.pause_key,
        scale.verify,
        scale.views,
        scale.commands,
        scale.imports,
        hosts.shared,
        phone.button,
        calls.allowed_call,
        calls.mcp_call,
        deciding.decision,
        deciding.round_of_models,
        crowd.at_once,
    )
    named = {part.__name__: part for part in parts}
    if not set(chosen) <= set(named):
        sys.exit(f"The parts are: {', '.join(named)}")
    names = ("textual", "dbos", "langgraph", "fastmcp", "agent-governance-toolkit-core")
    packages = ", ".join(f"{name} {version(name)}" for name in names)
    print(f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}", end=", ")
    print(f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {packages}\n")
    measuring.header()
    (ROOT / "build").mkdir(exist_ok=True)
    # Beside the checkout, since the usual temporary folder may be in memory, where a sync is free.
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        stage = scratch.Stage(folder)
        for name in chosen or named:
            named[name](stage)


if __name__ == "__main__":
    main(sys.argv[1:])
