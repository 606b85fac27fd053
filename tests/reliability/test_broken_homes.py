import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from killgate.cli.commands import COMMANDS

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
CAUSES = {
    "full": "full|space",
    "read-only": "[Rr]ead-only|permissions|Nothing is paused",
    "locked": "locked",
    "truncated": "corrupt",
    "deleted": "missing|No such file",
}


@pytest.mark.parametrize("how", CAUSES)
def test_every_command_and_the_console_meet_a_broken_home(how):
    if not shutil.which("unshare") or subprocess.run([*OWN_MOUNTS, "true"]).returncode:
        pytest.skip("this machine gives no mount namespace for a scratch file system")
    script = Path(__file__).with_name("broken_home.py")
    report = json.loads(subprocess.check_output([*OWN_MOUNTS, sys.executable, script, how]))
    results = report["results"]
    assert set(results) == set(COMMANDS) - {"console", "demo"}  # demo has a home of its own
    for name, (said, code) in results.items():
        assert code in (0, 1, 2), (name, said)
        assert not re.search("Traceback|Internal error", said), (name, said)
        assert code != 2 or re.search(CAUSES[how], said), (name, said)
    assert (results["decide"][1], report["acted"]) == (2, False)
    assert [results[name][1] for name in ("status", "check", "run")] == [0, 0, 0]
    assert results["hook"][1] == (2 if how in ("full", "read-only") else 0)  # it needs its record
    can_write = how != "read-only"
    assert (results["pause"][1] == 0) == (results["resume"][1] == 0 and can_write) == can_write
    assert ("NOT PAUSED" not in results["pause"][0]) == report["flagged"] == can_write

    console = report["console"]
    assert (console["paused"], console["resumed"], console["code"]) == (can_write, True, 0)
    assert not re.search("Traceback|Internal error", "".join(console["screens"].values()))
    for view in "2345678":
        screen = " ".join(console["screens"][view].split())
        assert "STALE" in screen and re.search(CAUSES[how], screen), screen
    refused = sum(code == 2 for _, code in results.values())
    print(
        f"{how}: {len(results)} commands and the console, {refused} refused with the cause, "
        "0 tracebacks, 0 acted"
    )
