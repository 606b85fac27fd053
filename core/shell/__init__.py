"""The one reader of shell text, shared by the hook, the pattern matcher and the audit.

It never runs anything.

- `parser.parse` gives a syntax tree, whose nodes are in `tree`.
- `walk.commands` gives each simple command in the order that it would run, with words expanded.
- `launchers` knows the programs that start another one, and `interpreters` those that run code.
- `mentions` gives the script files that a command would run.

The hook loads this on every call, so it avoids typing, dataclasses and pathlib.
"""
