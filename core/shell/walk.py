"""List the simple commands of shell text in the order that they would run.

Every branch is taken, and the folder and variables are carried along. Where they depend on what
succeeded, a command is listed once for each way that it may come out. The walk goes into
substitutions, functions, launchers, `sh -c`, `find -exec`, what git is told to run, and text that
is piped into a shell.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise

from killgate.core.shell import folders, interpreters, launchers, parser, started, tree
from killgate.core.shell.command import ShellCommand, listed_paths
from killgate.core.shell.expansion import SEPARATOR, Expander
from killgate.core.shell.outcomes import Outcomes, State, at_most, either
from killgate.core.shell.tree import UNKNOWN, Statement, TooComplexError

Lister = Callable[[ShellCommand], list[str]]

_MOST_STEPS = 100_000  # a step is one command, one word, or _STEP_LENGTH characters
_STEP_LENGTH = 500
_MOST_DEPTH = 80
_MOST_TURNS = 32
_MOST_STATES = 16
_FEW_STEPS = _MOST_STEPS // 20  # past these, loops and branches are followed in less detail
_EXITS_ON_ERROR = "set -e"  # in a state
_TOO_COMPLEX = "The shell text is too long or nested too deeply to be read."
_RUN_THEIR_INPUT = ("at", "batch", "ssh", "su", "fish", "source", ".")


def commands(
    line: str | Sequence[str],
    folder: str = UNKNOWN,
    environment: Mapping[str, str] | None = None,
    lister: Lister = listed_paths,
) -> list[ShellCommand]:
    """The simple commands of a shell line, or of an argv. Raises TooComplexError.

    File name patterns are expanded only if the folder is known. `lister` says which paths an `ls`
    or a `find` hands to the commands after it.
    """
    walker = _Walker({**(environment or {}), "PWD": folder}, lister)
    try:
        if isinstance(line, str):
            walker.script(tree.encodable(line))
        else:
            walker.lines([list(map(tree.encodable, line))])
    except RecursionError:  # as for a pattern that is nested a thousand deep
        raise TooComplexError(_TOO_COMPLEX) from None
    return walker.found


class _Walker:
    def __init__(self, variables: dict[str, str], lister: Lister) -> None:
        self.found: list[ShellCommand] = []
        self._words = Expander(variables, self._substitute)
        self._lister = lister
        self._streams = ShellCommand([], UNKNOWN, None)  # what the next command inherits
        self._functions: dict[str, Statement] = {}
        self._written: dict[str, str] = {}  # the text of files that the line itself has written
        self._folders = folders.Folders()
        self._outcomes = either([variables])  # of what was walked last
        self._jumps: tuple[str, ...] = ()  # which of `break`, `continue` and `return` work here
        self._jumped: list[State] = []  # the states in which one of them ran
        self._in_this_process: list[ShellCommand] = []
        self._steps = self._depth = 0

    def lines(self, lines: Iterable[started.Line]) -> None:
        for line in lines:
            if isinstance(line, str):
                self.script(line)
            else:
                self.run(self.new_command(line))

    def script(self, text: str) -> None:
        self._spend(len(text) // _STEP_LENGTH)
        self._block(parser.parse(tree.Source(text)))

    def new_command(self, argv: list[str]) -> ShellCommand:
        self._spend(1 + len(argv) // 10 + sum(map(len, argv)) // _STEP_LENGTH)
        return ShellCommand(argv, self._words.variables["PWD"], self._streams)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS or self._depth > _MOST_DEPTH:
            raise TooComplexError(_TOO_COMPLEX)

    def _inside(self, streams: ShellCommand, walk: Callable[[], None], *, apart: bool) -> None:
        """Walk with other streams. If `apart`, in a process whose variables end with it."""
        outer, variables = self._streams, self._words.variables
        self._streams = streams
        self._depth += 1
        self._spend(1 + len(variables) // _STEP_LENGTH)
        outcomes, jumped, own = self._outcomes, len(self._jumped), self._in_this_process
        if apart:
            self._words.variables, self._in_this_process = dict(variables), []
        walk()
        if apart:
            self._outcomes, self._in_this_process = outcomes, own
            del self._jumped[jumped:]
        self._depth -= 1
        self._streams, self._words.variables = outer, variables

    def _block(self, statements: Sequence[Statement]) -> None:
        self._outcomes = self._from([self._words.variables], statements)

    def _from(self, states: list[State], statements: Sequence[Statement]) -> Outcomes:
        """Walk statements that may start in any of these states."""
        outcomes = Outcomes(states, [])
        for statement in statements:
            outcomes = self._statement(outcomes.states, statement)
            # Deeper down, bash has many reasons to ignore `set -e`.
            if not self._depth and isinstance(statement, tree.Simple):
                outcomes.failed = [one for one in outcomes.failed if not one.get(_EXITS_ON_ERROR)]
        return outcomes

    def _statement(self, states: list[State], statement: Statement) -> Outcomes:
        """One that nothing leads to is still listed, but leads to nothing in turn."""
        outcomes, jumped = Outcomes([], []), len(self._jumped)
        distinct = self._distinct(states)
        listed = []
        for state in distinct or [self._words.variables]:
            self._words.variables, first = dict(state), len(self.found)
            self._spend(len(state) // _STEP_LENGTH)
            if isinstance(statement, tree.Simple):
                self._simple(statement)
            else:
                self._enclosed(statement)
            outcomes += self._outcomes
            if distinct[1:]:
                listed.append([command.effect() for command in self.found[first:]])
                if listed[-1] in listed[:-1]:
                    del self.found[first:]
        if states:
            return outcomes
        del self._jumped[jumped:]
        return Outcomes([], [])

    def _distinct(self, states: list[State]) -> list[State]:
        return at_most(_MOST_STATES if self._steps < _FEW_STEPS else 2, states)

    def _enclosed(self, statement: Statement) -> None:
        streams = self.new_command([])
        if statement.redirects:
            self._redirect(streams, statement.redirects)
            self.found.append(streams)
        apart = isinstance(statement, tree.Subshell | tree.Detached | tree.FunctionDefinition)
        self._outcomes = either([self._words.variables])
        self._inside(streams, lambda: self._compound(statement), apart=apart)

    def _compound(self, statement: Statement) -> None:
        start = [self._words.variables]
        match statement:
            case tree.Negated():
                outcomes = self._from(start, statement.body)
                self._outcomes = Outcomes(outcomes.failed, outcomes.succeeded)
            case tree.Group():
                self._block(statement.body)
            case tree.AndOr():
                self._outcomes = self._and_or(start, statement)
            case tree.Pipeline():
                for stage in statement.stages:
                    self._stage(stage)
            case tree.IfClause():
                outcomes = Outcomes([], [])
                for test, body in statement.branches:
                    tested = self._from(start, test)
                    outcomes += self._from(tested.succeeded, body)
                    start = tested.failed
                self._outcomes = outcomes + self._from(start, statement.otherwise)
            case tree.CaseClause():
                self._outcomes = self._case(start, statement)
            case tree.ForLoop():
                self._loop(start, statement.name, self._expanded(statement.items), statement.body)
            case tree.WhileLoop():
                start = self._from(start, statement.test).states
                last = self.found[-1] if self.found else self._streams
                name = last.argv[-1] if last.program == "read" else ""
                self._loop(start, name, self._piped_words(last) if name else [], statement.body)
            case tree.FunctionDefinition():
                self._block([statement.body])  # a trap or a later call may run it unseen
                self._functions[statement.name] = statement.body

    def _and_or(self, start: list[State], statement: tree.AndOr) -> Outcomes:
        outcomes = self._from(start, [statement.first])
        for operator, later in statement.rest:
            passed, failed = self._distinct(outcomes.succeeded), self._distinct(outcomes.failed)
            if operator == "&&":
                outcomes = self._from(passed, [later]) + Outcomes([], failed)
            else:
                outcomes = Outcomes(passed, []) + self._from(failed, [later])
        return outcomes

    def _case(self, start: list[State], statement: tree.CaseClause) -> Outcomes:
        self._words.value(statement.subject)
        ends, has_default = list[State](), False
        falls_through = ";&" in statement.text
        for patterns, body in statement.branches:
            for pattern in patterns:  # a substitution in one is run
                self._words.value(pattern)
                has_default = has_default or pattern.text == "*"
            ends += self._from(start + ends if falls_through else start, body).states
        return either(ends if has_default else ends + start)

    def _stage(self, stage: Statement) -> None:
        """One stage of a pipeline, which then feeds the next."""
        self._inside(self._streams, lambda: self._block([stage]), apart=True)
        self._streams = self.new_command([])
        self._streams.feeder = self.found[-1] if self.found else None
        self._streams.inputs, self._streams.reads = [], []

    def _loop(self, start: list[State], name: str, items: list[str], body: list[Statement]) -> None:
        """One turn for each item. In a long loop, the last turn takes all the rest at once."""
        single = _MOST_TURNS if self._steps < _FEW_STEPS else 0
        rest = [SEPARATOR.join(items[single:])] if items[single:] else []
        states, first = start, len(self._jumped)
        for item in items[:single] + rest or [UNKNOWN]:
            self._words.variables = self._words.variables | {name: item}
            turn = [state | {name: item} for state in self._distinct(states)]
            states = self._until_jump(turn, body, "break", "continue").states
        if not items or UNKNOWN in items[0]:  # it may have no turn, or start again as it ended
            again = [state for state in self._distinct(states) if state not in turn]
            if again and self._steps < _FEW_STEPS:
                states += self._until_jump(again, body, "break", "continue").states
            states += start
        self._outcomes = either(states + self._jumped[first:])

    def _until_jump(self, start: list[State], body: list[Statement], *jumps: str) -> Outcomes:
        """Walk a body that these commands leave early."""
        outer, first = self._jumps, len(self._jumped)
        self._jumps += jumps
        outcomes = self._from(start, body)
        self._jumps = outer
        self._jumped[first:] = self._distinct(self._jumped[first:])
        return outcomes + either(self._jumped[first:])

    def _expanded(self, words: list[tree.Word]) -> list[str]:
        declares = bool(words) and words[0].text in parser.DECLARING
        argv: list[str] = []
        for word in words:
            if declares and parser.is_assignment(word.text):
                argv.append(self._words.value(word))
            else:
                argv += self._words.arguments(word)
            self._spend(1 + len(argv) // _MOST_STEPS)
        return argv

    def _simple(self, statement: tree.Simple) -> None:
        command = self.new_command(self._expanded(statement.words))
        for word in statement.assignments:
            command.assignments.append(self._words.value(word))
            if not command.argv:
                self._assign(command.assignments[-1:])
        self._redirect(command, statement.redirects)
        self.run(command)

    def _redirect(self, command: ShellCommand, redirects: Sequence[tree.Redirect]) -> None:
        for redirect in redirects:
            self._spend(len(command.inputs + command.reads + command.overwrites + command.appends))
            if redirect.operator.startswith("<<"):
                command.inputs = [*command.inputs, self._words.value(redirect.target)]
                self._spend(len(command.inputs[-1]) // _STEP_LENGTH)
                continue
            paths = self._words.arguments(redirect.target)
            if redirect.operator.endswith("&") and all(p.isdecimal() or p == "-" for p in paths):
                continue  # it only copies or closes a descriptor
            if redirect.operator == "<":
                command.reads = [*command.reads, *paths]
            elif redirect.operator.endswith((">>", "<>")):
                command.appends = [*command.appends, *paths]
            else:
                command.overwrites = [*command.overwrites, *paths]

    def _assign(self, assignments: Sequence[str]) -> None:
        variables = self._words.variables
        for assignment in filter(parser.is_assignment, assignments):
            name, _, value = assignment.partition("=")
            if name.endswith("+"):
                name = name.removesuffix("+")
                value = variables.get(name, "") + value
            self._spend(len(value) // _STEP_LENGTH)
            variables[name.partition("[")[0]] = UNKNOWN if "[" in name else value

    def _substitute(self, substitution: tree.Substitution) -> str:
        streams, first = ShellCommand([], UNKNOWN, None), len(self.found)
        streams.parent, streams.captured = self._streams.parent, True
        printed: set[str] = set()

        def walk() -> None:
            self._block(substitution.body)
            printed.update(command.output() for command in self._in_this_process)

        self._inside(streams, walk, apart=True)
        if len(self.found) == first:
            return UNKNOWN
        last = self.found[-1]
        if substitution.is_file:
            self._written[f"/dev/fd/{UNKNOWN}{first}"] = last.output()
            return f"/dev/fd/{UNKNOWN}{first}"
        listings = [stage for stage in (last, *last.feeders()) if stage.program in ("ls", "find")]
        if listings:
            return SEPARATOR.join(self._lister(listings[0])) or UNKNOWN
        # With several texts, as in `$(a && echo b || echo c)`, there is no telling which it gives.
        return UNKNOWN if len(printed - {UNKNOWN}) > 1 else last.output().rstrip("\n")

    def _piped_words(self, command: ShellCommand) -> list[str]:
        """What `xargs` or `read` would take from its input."""
        for stage in command.feeders():
            if stage.program in ("ls", "find"):
                return self._lister(stage) or [UNKNOWN]
        return command.input_text().split() or [UNKNOWN]

    def run(self, command: ShellCommand) -> None:
        """Note a command, what it does to the shell, and the commands that it starts."""
        self.found.append(command)
        self._in_this_process.append(command)
        self._outcomes = self._carry_out(command)
        launch = launchers.launch_of(command.argv)
        if launch and (launch.argv or launch.code):
            command.launch = launch
        streams = ShellCommand([], command.folder, command)
        streams.parent = command
        same_shell = command.program in ("eval", "source", ".", "command", "builtin")
        same_shell = same_shell or command.program in self._functions
        if command.argv:
            self._inside(streams, lambda: self._start(command), apart=not same_shell)

    def _carry_out(self, command: ShellCommand) -> Outcomes:
        state = self._words.variables
        operands = command.operands()
        if command.program in ("cd", "pushd", "popd"):
            return self._folders.change(command, operands, state)
        if command.program in self._jumps:
            self._jumped.append(state)
        if command.program in ("exit", *self._jumps):
            return Outcomes([], [])
        self._change_state(command, operands)
        only_assigns = not command.argv and UNKNOWN not in "".join(command.assignments)
        if only_assigns or self._folders.note(command, operands, state):
            return Outcomes([state], [])
        return either([state])

    def _change_state(self, command: ShellCommand, operands: list[str]) -> None:
        variables = self._words.variables
        if command.program in parser.DECLARING:
            self._assign(operands)
        elif command.program == "set" and "--" in command.arguments:
            given = command.argv[command.argv.index("--") + 1 :]
            self._set_positional([variables.get("0", UNKNOWN), *given])
        elif command.program == "set":
            for word in command.arguments:
                if re.fullmatch(r"[-+]\w*e\w*|errexit", word):
                    variables[_EXITS_ON_ERROR] = "on" if word.startswith("-") else ""
        elif command.program == "shopt":
            flags = "".join(word for word in command.arguments if word.startswith("-"))
            if "s" in flags or "u" in flags:
                self._words.set_options(operands, on="s" in flags)
        elif command.program == "unset":
            variables.update({name: "" for name in operands if name != "PWD"})
        elif command.program == "read" and operands:
            variables.update(dict.fromkeys(filter(str.isidentifier, operands), UNKNOWN))
            variables[operands[-1]] = SEPARATOR.join(self._piped_words(command))
        elif command.program in ("cat", "tee", "echo", "printf"):
            is_tee = command.program == "tee"
            for path in command.overwrites + command.appends + (operands if is_tee else []):
                text = command.input_text() if is_tee else command.output()
                self._written[os.path.normpath(command.path(path))] = text

    def _enter(self, folder: str) -> None:
        folders.enter(self._words.variables, folder)

    def _start(self, command: ShellCommand) -> None:
        outer = dict(self._words.variables) if command.argv[0] in self._functions else {}
        self._assign(command.assignments)
        invocation = interpreters.invocation_of(command.argv)
        if command.launch:
            self._launch(command, command.launch)
        elif command.argv[0] in self._functions:
            self._call(command, outer)
        elif invocation and invocation.family == "shell":
            self._shell(command, invocation)
        elif command.program in ("source", ".") and command.arguments:
            self._written_script(command, command.arguments[0])
        elif command.program in _RUN_THEIR_INPUT:
            self._run_input(command)
        elif command.program == "trap":
            self._run_code(command, command.arguments[:1])
        elif command.program == "find":
            for argv in started.by_find(command.arguments):
                self.lines(started.filled(argv, "{}", self._lister(command) or [UNKNOWN]))
        elif command.program == "git":
            folder, lines = started.by_git(command.arguments)
            self._enter(folder)
            self.lines(lines)
        elif command.program == "killgate" and "--" in command.argv:
            self.lines([command.argv[command.argv.index("--") + 1 :]])
        elif "/" in command.argv[0]:
            self._written_script(command, command.argv[0])

    def _call(self, command: ShellCommand, outer: State) -> None:
        """Call a function. Its arguments and its own variables end with it."""
        body = self._functions.pop(command.argv[0])  # so that one that calls itself ends
        first = len(self._in_this_process)
        self._set_positional(command.argv)
        self._outcomes = self._until_jump([self._words.variables], [body], "return")
        self._functions[command.argv[0]] = body
        own, ran = [*"0123456789@", *command.assignments], self._in_this_process[first:]
        for one in ran:
            if one.program in ("local", "declare", "typeset") and "-g" not in one.arguments:
                own += one.arguments
        # Only what prints is of use to its caller, whose own variables these are not.
        self._in_this_process[first:] = [one for one in ran if one.output() != UNKNOWN]
        for state in self._outcomes.states:
            for name in (word.partition("=")[0] for word in own):
                state.pop(name, None)
                state.update({name: outer[name]} if name in outer else {})

    def _launch(self, command: ShellCommand, launch: launchers.Launch) -> None:
        self._assign(launch.assignments)
        if launch.launcher.elsewhere:
            self._words.variables["PWD"] = UNKNOWN
        elif launch.folder:
            self._enter(launch.folder)
        if launch.name in ("parallel", "xargs"):
            command.code = launch.code
            self._streams.feeder, self._streams.inputs = None, []
            fill = started.by_xargs if launch.name == "xargs" else started.by_parallel
            self.lines(fill(launch, self._piped_words(command)))
        elif launch.code:
            self._run_code(command, launch.code)
        else:
            self.lines([launch.argv])

    def _shell(self, command: ShellCommand, invocation: interpreters.Invocation) -> None:
        if invocation.has("-n"):  # it only checks the syntax
            return
        if names := [name for flag, name in pairwise(command.argv) if flag == "-O"]:
            self._words.set_options(names, on=True)
        if invocation.code is not None:
            self._set_positional(invocation.arguments)
            self._run_code(command, [invocation.code])
        elif invocation.script:
            self._set_positional([invocation.script, *invocation.arguments])
            self._written_script(command, invocation.script)
        else:
            self._run_input(command)

    def _set_positional(self, argv: list[str]) -> None:
        numbered = {str(n): argv[n] if n < len(argv) else "" for n in range(10)}
        self._words.variables.update(numbered, **{"@": SEPARATOR.join(argv[1:])})

    def _run_code(self, command: ShellCommand, words: list[str]) -> None:
        command.code = words
        self.script(" ".join(words))

    def _run_input(self, command: ShellCommand) -> None:
        command.code = command.fed()
        self._streams.feeder, self._streams.inputs = None, []
        self._streams.reads = []
        self.script(command.input_text())
        for path in command.reads:
            self._written_script(command, path)

    def _written_script(self, command: ShellCommand, path: str) -> None:
        """A script that an earlier part of the same line wrote."""
        text = self._written.pop(os.path.normpath(command.path(path)), "")
        first_line = text.partition("\n")[0]
        if not first_line.startswith("#!") or "shell" in map(
            interpreters.family_of, first_line.split()
        ):
            self.script(text)
