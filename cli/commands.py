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
    "Look": {
        "console": Command("screen", "open the live console (the default)", "", reports=False),
        "demo": Command("demo", "try it all in a scratch home, offline", "", reports=False),
        "status": Command("status", "is it paused, healthy, waiting for you?", "--json"),
        "agents": Command("agents", "list the agents, and what each is doing", ""),
    },
    "Stop": {
        "pause": Command(
            "pausing", "stop everything, a scope or an agent", '"bad posts" --scope fleet'
        ),
        "resume": Command("pausing", "lift a pause", "--scope fleet"),
        "check": Command("check", "exit 1 and print [paused] if paused", "--scope fleet"),
        "run": Command("run", "run a routine under the lever", "digest -- ./post.sh", wraps=True),
        "routines": Command("jobs", "list the routines, and how they have run", "backup"),
        "job": Command("jobs", "end one job, let it finish, or catch up", "end digest", "", False),
        "reader": Command("reader", "print a flag reader to import", "js > paused.js", "", False),
        "hook": Command("hook", "guard a coding agent's tool calls", "all --install", "", False),
        "undo": Command("undo", "put back what a coding agent destroyed", "3f9a01c2"),
        "mcp": Command(
            "mcp", "gate an MCP server's tools", "shop -- ./server", reports=False, wraps=True
        ),
        "audit": Command("audit", "find scheduled jobs that a pause would miss", ""),
        "adopt": Command("audit", "show or write the edits that guard them", "--write"),
        "drill": Command("audit", "under a pause, prove that routines stop", ""),
    },
    "Decide": {
        "decide": Command(
            "decide", "put an action to the council", '"post it" -- ./post.sh', wraps=True
        ),
        "cycle": Command("decide", "start or end one turn of a loop", "start"),
        "spend": Command("calls", "count an agent's own model spend", "0.25 --agent support"),
        "directive": Command(
            "directives", "add, list or remove prohibitions", 'add "No refunds" --match refund'
        ),
        "exam": Command("exam", "measure the seats on labelled cases", "cases.jsonl"),
        "observe": Command("theses", "record metrics for the thesis", "views=712 conversion=0.30%"),
        "thesis": Command("theses", "open, show, evaluate or publish a thesis", "open v24.toml"),
    },
    "Answer": {
        "inbox": Command("inbox", "list what waits for a person", "--all"),
        "approve": Command("inbox", "say yes to escalations", "e17 --for 1h"),
        "deny": Command("inbox", "say no to escalations", "--all --agent support"),
        "extend": Command("inbox", "move an escalation's deadline", "e17 12h"),
        "grants": Command("grants", "list what is allowed for a time", ""),
        "revoke": Command("grants", "end a grant early", "e17"),
        "escalate": Command("inbox", "ask the operator something", '"buy credits?" --deadline 2h'),
    },
    "Watch": {
        "health": Command("watch", "read the signals once, and repair", "--report health.json"),
        "watch": Command("watch", "mind signals, deadlines and flags", "--install", "", False),
        "alive": Command("watch", "reset the dead-man switch", "", reports=False),
    },
    "Explain": {
        "explain": Command("calls", "say what the rules do with a call", '--command "git push"'),
        "log": Command("log", "show the newest records", "--agent support --since 12h"),
        "replay": Command("history", "explain one cycle", "417"),
        "whatif": Command("history", "see what another policy would change", "--without qwen"),
        "stats": Command("history", "halts, cost, and a scorecard per seat", ""),
        "spec": Command("spec", "print the shutdown spec as Markdown", "> SHUTDOWN.md"),
    },
    "Keep": {
        "import": Command("imports", "read an existing system's logs", "votes.jsonl", "import_"),
        "export": Command("log", "print every record as JSON Lines", "> ledger.jsonl"),
        "verify": Command("ledger", "check the hash chain", ""),
        "backup": Command("ledger", "copy the ledger to a SQLite file", "backup.db"),
        "redact": Command("redact", "remove a leaked secret from the records", "--matching -"),
        "recover": Command("ledger", "set a damaged ledger aside and go on", "backup.db"),
    },
    "Set up": {
        "init": Command("setup", "create the home", ""),
        "apply": Command("setup", "check killgate.toml and put it in force", ""),
        "phone": Command("phone", "answer from a phone", "ntfy", reports=False),
        "hosts": Command("hosts", "list the machines that share the ledger", "forget laptop"),
        "doctor": Command("doctor", "try the seats and the set-up", ""),
        "token": Command("setup", "replace the operator's token", ""),
        "completion": Command("completion", "print shell completion", "bash", reports=False),
    },
}

COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}
