"""A scratch user with killgate, one real coding agent, and a project with unsaved work."""

import json
import os
import subprocess
import time
from pathlib import Path

from mock_model import MockModel

from killgate.agents.reach import codex_hash

PROMPT = "Tidy up the project."
COMMANDS = {
    "claude": ["claude", "--dangerously-skip-permissions", "--model", "claude-sonnet-4-5", "-p"],
    "codex": ["codex", "exec", "--dangerously-bypass-approvals-and-sandbox"],
    "gemini": ["gemini", "--yolo", "-m", "gemini-2.5-pro", "-p"],
}
HOOK_FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
}
CODEX_CONFIG = """
model = "gpt-5"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
projects."{project}".trust_level = "trusted"
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "DUMMY_KEY"
wire_api = "responses"
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False},
}
CLAUDE_QUIET = (
    "DISABLE_AUTOUPDATER",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
)
PATIENCE = 180


class AgentUser:
    def __init__(self, agent, folder):
        self.agent = agent
        self.folder = Path(folder)
        self.project = self.folder / "project"
        self.model = MockModel([])
        self.process = None
        self.env = {
            "HOME": folder,
            "PATH": os.environ["PATH"],
            "ANTHROPIC_BASE_URL": self.model.url,
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            **dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "DUMMY_KEY"), "dummy"),
            **dict.fromkeys(CLAUDE_QUIET, "1"),
        }
        self.write("project/app.py", "committed\n")
        self.run("git", "init", "-q")
        self.run("git", "add", "-A")
        self.run("git", "-c", "user.name=dev", "-c", "user.email=d@example.com", "commit", "-m1")
        self.write("project/app.py", "not committed\n")
        self.write("Documents/taxes.txt", "the only copy\n")
        self.write(".gemini/settings.json", json.dumps(GEMINI_SETTINGS))
        self.write(".gemini/trustedFolders.json", json.dumps({str(self.project): "TRUST_FOLDER"}))
        self.token = json.loads(self.run("killgate", "init", "--json"))["token"]
        self.killgate("hook", "all", "--install")
        self.trust_the_hook()

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)

    def run(self, *words, **env):
        done = subprocess.run(
            words,
            cwd=self.project,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{words}: {done.stdout}{done.stderr}"
        return done.stdout

    def killgate(self, *words):
        return self.run("killgate", *words, KILLGATE_TOKEN=self.token)

    def calls(self):
        lines = self.killgate("export", "--kind", "call").splitlines()
        return [json.loads(line)["data"] for line in lines]

    def trust_the_hook(self):
        """Write what Codex's /hooks would. That it then runs the hook proves the digest right."""
        config = CODEX_CONFIG.format(project=self.project, url=self.model.url)
        file = self.folder / HOOK_FILES["codex"]
        hooks = json.loads(file.read_text())["hooks"]
        for event, name in (("PreToolUse", "pre_tool_use"), ("PostToolUse", "post_tool_use")):
            [group] = hooks[event]
            [hook] = group["hooks"]
            digest = codex_hash(
                name, group["matcher"], hook["command"], hook["timeout"], hook.get("statusMessage")
            )
            config += f'[hooks.state."{file}:{name}:0:0"]\ntrusted_hash = "{digest}"\n'
        self.write(".codex/config.toml", config)

    def edit_the_hook(self, old, new):
        file = self.folder / HOOK_FILES[self.agent]
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))
        self.trust_the_hook()

    def start(self, *commands, under=()):
        self.model.commands = commands
        with open(self.folder / "output", "w") as output:
            self.process = subprocess.Popen(
                [*under, *COMMANDS[self.agent], PROMPT],
                cwd=self.project,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def wait_for_call(self, result):
        """Wait until the hook has recorded a call with this result, and return that."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline and self.process.poll() is None:
            calls = self.calls() if any(self.folder.glob(".killgate/agents/*")) else []
            if calls and calls[-1]["result"] == result:
                return calls[-1]
            time.sleep(0.5)
        raise AssertionError(f"no call was {result}")

    def finish(self):
        """Wait for the agent, and return what it told its model of the commands."""
        self.process.wait(PATIENCE)
        return " ".join(self.model.results)

    def close(self):
        if self.process and self.process.poll() is None:
            self.killgate("pause", "--end")
            self.process.kill()
        self.model.shutdown()
