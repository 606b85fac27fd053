"""Run the manual's recipes as a user would, with nothing of this machine's environment."""

import os
import re
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parent.parent.parent / "docs"


def section(page, heading):
    text = (DOCS / page).read_text()
    return re.split(r"^#+ ", text.partition(f"# {heading}\n")[2], flags=re.M)[0]


def blocks(page, heading, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", section(page, heading), re.S | re.M)


def run(kg, program, **variables):
    """The scratch user's default home is the test's, since an MCP client passes on little else."""
    user = Path(os.environ["HOME"])
    if not (user / ".killgate").exists():
        (user / ".killgate").symlink_to(kg.home)
    Path("program.py").write_text(program)
    environment = {
        "HOME": str(user),
        "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
        "OPENAI_API_KEY": "dummy",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "LANGSMITH_TRACING": "false",
        "OTEL_SDK_DISABLED": "true",
        "DO_NOT_TRACK": "1",
        **variables,
    }
    done = subprocess.run(
        [sys.executable, "program.py"], env=environment, capture_output=True, text=True, timeout=150
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def recorded_calls(kg):
    kg("log", code=0)  # takes in the journal
    return [record["data"] for record in kg.records("call")]
