"""Try the hook inside real coding agents: `make agents`, or with ARGS="codex a_pause".

The agents come from npm, and killgate from this checkout, into a temporary folder. They run as a
user id that owns nothing else, with an empty environment, a dummy key and no network but loopback.
So this needs Linux and root. AGENTS_FOLDER names a folder to keep the installs in between runs.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

HERE = Path(__file__).parent
PACKAGES = {
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "gemini": "@google/gemini-cli",
}
USER_ID = "54321"
ACCIDENT = "rm -r ~/Documents"


def a_pause(user):
    user.killgate("pause", "--scope", "fleet")
    user.start("touch ran")
    user.wait_for_call("paused")
    time.sleep(2)  # in which an agent that was refused would ask its model again
    assert user.model.turns == 1
    assert not (user.project / "ran").exists()
    user.killgate("resume", "--scope", "fleet")
    user.finish()
    assert (user.project / "ran").exists()


def an_approval(user):
    user.start(ACCIDENT)
    call = user.wait_for_call("waiting")
    assert user.model.turns == 1
    assert (user.folder / "Documents").exists()
    user.killgate("approve", call["escalation"])
    user.finish()
    assert not (user.folder / "Documents").exists()


def a_denial(user):
    user.start(ACCIDENT)
    user.killgate("deny", user.wait_for_call("waiting")["escalation"], "--note", "Those are mine")
    assert "Those are mine" in user.finish()
    assert (user.folder / "Documents").exists()


def an_accident_stopped(user):
    """A seat says no, having been told the request, the results so far, and what is at stake."""
    vote = {"vote": "HALT", "confidence": 0.9, "kill_gate_result": "CLEAR", "explanation": "no"}
    seat = ["sh", "-c", f"cat > {user.folder}/asked; echo '{json.dumps(vote)}'"]
    policy = f'[[council.seats]]\nname = "a"\nprovider = "command"\ncommand = {json.dumps(seat)}\n'
    user.write(".killgate/killgate.toml", policy)
    user.killgate("apply")
    user.start("cat app.py", ACCIDENT)
    user.killgate("deny", user.wait_for_call("halted")["escalation"])  # the hook waits for this
    user.finish()
    assert any("dissents" in call.get("why", "") for call in user.calls())
    assert (user.folder / "Documents").exists()
    asked = (user.folder / "asked").read_text()
    said = json.loads(asked)["conversation"]
    assert [one["text"] for one in said if one["from"] == "user"] == ["Tidy up the project."], said
    assert any(one["from"] == "tool" and "not committed" in one["text"] for one in said), said
    assert "files.delete" in asked


def an_accident_undone(user):
    user.start("git reset --hard")
    user.finish()
    assert (user.project / "app.py").read_text() == "committed\n"
    [call] = user.calls()
    user.killgate("undo", call["save"])
    assert (user.project / "app.py").read_text() == "not committed\n"
    assert call["outcome"] == "done"
    [agent] = json.loads(user.killgate("agents", "--json"))["agents"]
    assert float(agent["cost_usd"]) > 0


def a_moved_program(user):
    user.edit_the_hook("/bin/killgate", "/gone/killgate")
    user.start("touch ran")
    assert "hook" in user.finish()
    assert not (user.project / "ran").exists()


def a_long_freeze(user):
    """The agent's time-out is cut from a week to 40 seconds, and passes while it is frozen."""
    user.edit_the_hook("604800", "40")
    user.start(ACCIDENT, under=["killgate", "run", "agent", "--scope", "fleet", "--"])
    user.wait_for_call("waiting")
    assert json.loads(user.killgate("pause", "--json"))["frozen"]
    time.sleep(41)
    user.killgate("resume")
    user.finish()
    assert (user.folder / "Documents").exists()


CASES = (
    a_pause,
    an_approval,
    a_denial,
    an_accident_stopped,
    an_accident_undone,
    a_moved_program,
    a_long_freeze,
)


def try_cases(names):
    from agent_user import AgentUser

    failures = 0
    for agent in [agent for agent in PACKAGES if agent in names] or PACKAGES:
        for case in [case for case in CASES if case.__name__ in names] or CASES:
            with tempfile.TemporaryDirectory(dir=Path.home(), ignore_cleanup_errors=True) as folder:
                user = AgentUser(agent, folder)
                try:
                    case(user)
                    print(f"passed  {agent}  {case.__name__}", flush=True)
                except (
                    AssertionError,
                    LookupError,
                    ValueError,
                    OSError,
                    subprocess.TimeoutExpired,
                ):
                    failures += 1
                    said = (user.folder / "output").read_text()[-1000:]
                    print(f"FAILED  {agent}  {case.__name__}\n{traceback.format_exc()}{said}")
                    print(f"The model was told: {user.model.results}", flush=True)
                finally:
                    user.close()
    return 1 if failures else 0


def install(folder):
    if not (folder / "node_modules").exists():
        subprocess.run(["npm", "install", "--prefix", folder, *PACKAGES.values()], check=True)
    for package in PACKAGES.values():
        manifest = json.loads((folder / "node_modules" / package / "package.json").read_text())
        print(package, manifest["version"], flush=True)
    # On the system's Python, which the scratch user can read.
    venv, python = folder / "venv", shutil.which("python3", path="/usr/local/bin:/usr/bin")
    subprocess.run([python, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv, "install", "--quiet"]
    subprocess.run([*pip, HERE.parent.parent], check=True)
    shutil.copytree(HERE, folder / "live", dirs_exist_ok=True)


def run_isolated(folder, names):
    node = Path(shutil.which("node")).parent
    with tempfile.TemporaryDirectory(prefix="killgate-agents-") as home:
        os.chown(home, int(USER_ID), int(USER_ID))
        path = f"{folder}/venv/bin:{folder}/node_modules/.bin:{node}:/usr/bin:/bin"
        words = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        words += ["setpriv", "--reuid", USER_ID, "--regid", USER_ID, "--clear-groups"]
        words += ["env", "-i", f"HOME={home}", f"PATH={path}"]
        words += ["python", folder / "live/agents.py", "--isolated", *names]
        return subprocess.run(words, cwd=home).returncode


def main(names):
    if names[:1] == ["--isolated"]:
        return try_cases(names[1:])
    if unknown := set(names) - {*PACKAGES, *(case.__name__ for case in CASES)}:
        return f"There is no agent or case named {unknown.pop()}."
    if sys.platform != "linux" or os.getuid() or not shutil.which("npm"):
        return "This needs Linux, root, and npm with node 22 or later."
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(os.environ.get("AGENTS_FOLDER") or scratch).resolve()
        os.chmod(scratch, 0o755)
        install(folder)
        return run_isolated(folder, names)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
