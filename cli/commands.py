"""The one table of commands. It feeds dispatch, help and shell completion."""

from typing import NamedTuple


class Command(NamedTuple):
    """One command. Its module has `NAME(args) -> int`, and may have `NAME_arguments(parser)`."""

    module: str
    summary: str
    example: str
    function: str = ""  # when the name will not do in Python
    reports: bool = True  # takes --json
    wraps: bool = False  # takes `-- COMMAND`


GROUPS: dict[str, dict[str, Command]] = {
    "Every day": {
        "console": Command("screen", "open the live console (the default)", "", reports=False),
        "status": Command("status", "see what needs you, and what is paused", "--json"),
        "pause": Command(
            "pausing", "stop everything, or one agent or scope", '"bad posts" --agent support'
        ),
        "resume": Command("pausing", "lift a pause", "--agent support"),
        "inbox": Command("inbox", "list the questions that wait for you", "--all"),
        "approve": Command("inbox", "say yes to questions", "e17 --for 1h"),
        "deny": Command("inbox", "say no to questions", "--all --agent support"),
        "agents": Command("agents", "list the agents, and what each is doing", ""),
        "log": Command("log", "show what happened lately", "--agent support --since 12h"),
        "undo": Command("undo", "put back what a coding agent destroyed", "3f9a01c2"),
    },
    "Set up": {
        "demo": Command("demo", "see it at work, in a minute and with no key", "", reports=False),
        "init": Command("setup", "make the home, and find what there is to protect", ""),
        "hook": Command("hook", "protect a coding agent", "all --install", reports=False),
        "mcp": Command(
            "mcp", "protect an MCP server's tools", "shop -- ./server", reports=False, wraps=True
        ),
        "phone": Command("phone", "get questions on your phone", "ntfy", reports=False),
        "apply": Command("setup", "check killgate.toml and put it in force", ""),
        "explain": Command("calls", "say what the rules do with a call", '--command "git push"'),
        "doctor": Command("doctor", "check that the set-up works", ""),
    },
    "Scheduled jobs": {
        "audit": Command("audit", "find the jobs that a pause would miss", ""),
        "adopt": Command("audit", "show or make the edits that have them obey a pause", "--write"),
        "drill": Command("audit", "during a pause, prove that they stop", ""),
        "run": Command("run", "run a job that obeys a pause", "digest -- ./post.sh", wraps=True),
        "routines": Command("jobs", "list those jobs, and how they have run", "backup"),
        "job": Command(
            "jobs", "end one job, let it finish, or catch up", "end digest", reports=False
        ),
    },
    "In your own scripts": {
        "check": Command("check", "exit 1 and print [paused] if paused", "--scope fleet"),
        "reader": Command(
            "reader", "print that check as code to import", "js > paused.js", reports=False
        ),
        "decide": Command(
            "decide", "ask permission for an action", '"post it" -- ./post.sh', wraps=True
        ),
        "escalate": Command("inbox", "ask the operator a question", '"buy credits?" --deadline 2h'),
        "spend": Command("calls", "count spending against the budget", "0.25 --agent support"),
        "cycle": Command("decide", "start or end one turn of a loop", "start"),
    },
    "More about questions": {
        "extend": Command("inbox", "move a question's deadline", "e17 12h"),
        "grants": Command("grants", "list what you have approved for a time", ""),
        "revoke": Command("grants", "end such an approval early", "e17"),
    },
    "Look back": {
        "replay": Command("history", "explain one decision, or one turn of a loop", "417"),
        "whatif": Command("history", "see what other settings would change", "--without qwen"),
        "stats": Command("history", "count refusals and cost, and compare the models", ""),
        "spec": Command("spec", "write down how your system is stopped", "> SHUTDOWN.md"),
    },
    "Steer the council (the models that vote)": {
        "directive": Command(
            "directives", "add, list or remove standing orders", 'add "No refunds" --match refund'
        ),
        "exam": Command("exam", "test the models on cases with known answers", "cases.jsonl"),
        "thesis": Command(
            "theses", "give a strategy a test and a deadline, and judge it", "open v24.toml"
        ),
        "observe": Command("theses", "record metrics for that test", "views=712 conversion=0.30%"),
    },
    "Watch over it": {
        "watch": Command(
            "watch", "run health checks and reminders until stopped", "--install", reports=False
        ),
        "health": Command("watch", "check health once, and repair", "--report health.json"),
        "alive": Command(
            "watch", "say that you are there (the dead-man switch)", "", reports=False
        ),
    },
    "Look after the home and its ledger (the record)": {
        "verify": Command("ledger", "check that no record was changed", ""),
        "backup": Command("ledger", "copy the ledger to a SQLite file", "backup.db"),
        "export": Command("log", "print every record as JSON Lines", "> ledger.jsonl"),
        "import": Command("imports", "read another system's logs", "votes.jsonl", "import_"),
        "redact": Command("redact", "remove a leaked secret from the records", "--matching -"),
        "recover": Command("ledger", "set a damaged ledger aside and go on", "backup.db"),
        "hosts": Command("hosts", "list the machines that share the ledger", "forget laptop"),
        "token": Command("setup", "replace the token that your scripts use", ""),
        "completion": Command("completion", "print shell completion", "bash", reports=False),
    },
}

COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}
