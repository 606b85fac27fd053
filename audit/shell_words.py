"""Work out a shell's words, as far as they are known before it runs."""

import os
import re
from collections.abc import Callable
from dataclasses import replace

from tree_sitter import Node

from killgate.audit import syntax
from killgate.audit.flow import Ask
from killgate.audit.model import UNKNOWN
from killgate.audit.scene import Scene, bounded

_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution")
_SELDOM_LOADED = {"HOME", "PATH", "PWD", "BASH_SOURCE"}
_VARIABLE = re.compile(r"\$\{?(\w+|\?)(?:\[0\])?(?:(:?[-=?]|%/\*)(.*))?\}?", re.S)


class Words:
    """One shell's variables and folder. `substitute` is told of each `$(...)` that it meets."""

    def __init__(
        self, scene: Scene, argv: list[str], substitute: Callable[[Node], None], splits: bool
    ) -> None:
        self._scene = scene
        self._splits = splits  # a variable into words, which zsh does only if it is told to
        self._substitute = substitute
        self.argv = argv
        self.values = {**scene.environment, "PWD": scene.folder, "BASH_SOURCE": argv[0]}
        self.exported = set(scene.environment)
        self.shadowed: dict[str, str] = {}  # by the running function's locals: the outer values
        self.at_returns: list[dict[str, str]] = []  # the values at each `return` so far

    def scene(self, extra: dict[str, str] | None = None) -> Scene:
        """What a child would inherit."""
        environment = {name: self.values[name] for name in self.exported if name in self.values}
        folder = self.values.get("PWD", UNKNOWN)
        return replace(self._scene, environment=environment | (extra or {}), folder=folder)

    def forget_changes(self, before: dict[str, str], argv: list[str]) -> None:
        """After a branch that may not have run."""
        if self.argv != argv:
            self.argv = [argv[0], UNKNOWN]
        for name in {*before, *self.values}:
            if before.get(name) != self.values.get(name):
                self.values[name] = UNKNOWN

    def forget_after_returns(self, earlier: int) -> None:
        """What follows a `return` may not have run."""
        while len(self.at_returns) > earlier:
            self.forget_changes(self.at_returns.pop(), self.argv)

    def note_exit(self, ask: Ask | None) -> None:
        """`$?` is unknown, but that of a check is a word by which a later test finds the check."""
        answers = self._scene.trail.answers
        self.values["?"] = f"{UNKNOWN}?{len(answers)}" if ask else UNKNOWN
        if ask:
            answers[self.values["?"]] = ask

    def forget_answers(self) -> None:
        """Inside a loop they grow stale."""
        stale = [name for name, word in self.values.items() if word in self._scene.trail.answers]
        self.values |= dict.fromkeys(stale, UNKNOWN)

    def forget_assigned(self, loop: Node) -> None:
        """One turn stands for all, so what any turn assigns is not known as it begins."""
        assigned = self.values.keys() & re.findall(r"\b(\w+)=", syntax.text(loop))
        self.values |= dict.fromkeys(assigned, UNKNOWN)

    def forget_loaded(self, word: Node) -> None:
        """After `export $(cat .env)`: what the file names, or all, if no file can be read."""
        scene = self.scene()
        told, self._substitute = self._substitute, lambda _: None
        paths = [scene.path(self.value(argument)) for argument in _arguments(word)]
        self._substitute = told
        texts = [text for text in map(scene.source, paths) if text is not None]
        if texts and UNKNOWN not in "".join(paths):
            names = set(re.findall(r"\b(\w+)=", "\n".join(texts)))
        else:
            names = set(filter(str.isidentifier, self.values)) - _SELDOM_LOADED
        self.values |= dict.fromkeys(names & self.values.keys(), UNKNOWN)

    def split(self, nodes: list[Node]) -> list[str]:
        words = []
        for node in nodes:
            if syntax.text(node) in ('"$@"', "$@", '"${@}"', "$*"):
                words += self.argv[1:]
            elif node.type in _EXPANSIONS:
                pieces = self.value(node).split()
                certain = self._splits or len(pieces) < 2 or node.type == "command_substitution"
                words += pieces if certain else [UNKNOWN]
            else:
                words.append(self.value(node))
        return words

    def value(self, node: Node | None, first: bool = True) -> str:
        written = syntax.text(node)
        if node is None:
            return ""
        match node.type:
            case "raw_string":
                return written[1:-1]
            case "string":
                return bounded(self._quoted(node))
            case "concatenation" | "command_name":
                pieces = [self.value(piece, n == 0) for n, piece in enumerate(node.children)]
                return bounded("".join(pieces))
            case "simple_expansion" | "expansion":
                return self._variable(node)
            case "command_substitution" | "process_substitution":
                self._substitute(node)
                return self._output(syntax.parts(node))
            case "ansi_c_string":
                return UNKNOWN
        if node.named_child_count:
            for child in syntax.parts(node):
                self.value(child)
            return UNKNOWN
        plain = re.sub(r"\\(.)", r"\1", written, flags=re.S)
        return self.scene().with_home(plain) if first and written.startswith("~") else plain

    def _quoted(self, node: Node) -> str:
        raw, done, pieces = node.text or b"", 1, []

        def literal(upto: int) -> str:
            written = raw[done:upto].decode(errors="surrogateescape")
            return re.sub(r'\\([$`"\\])|\\\n', lambda found: found[1] or "", written)

        for child in syntax.parts(node):
            if child.type != "string_content":
                written = syntax.text(child)
                blanks = len(written) - len(written.lstrip())  # the grammar counts them in
                pieces += [literal(child.start_byte - node.start_byte + blanks), self.value(child)]
                done = child.end_byte - node.start_byte
        return "".join([*pieces, literal(-1)])

    def _variable(self, node: Node) -> str:
        bare = node.parent is None or node.parent.type != "string"  # in quotes, `~` is just `~`
        inner = [self.value(child, bare and n == 1) for n, child in enumerate(syntax.parts(node))]
        found = _VARIABLE.fullmatch(syntax.text(node).strip().removesuffix("}"))
        if not found:
            return UNKNOWN
        name, operator = found[1], found[2] or ""
        value = self.values.get(name)
        if re.fullmatch("[0-9]", name):
            past_the_end = UNKNOWN if self.argv[-1] == UNKNOWN else ""
            value = self.argv[int(name)] if int(name) < len(self.argv) else past_the_end
        if not value and operator.endswith(("-", "=")):
            value = "".join(inner[1:])
            if operator.endswith("="):
                self.values[name] = value
        if value is None or operator == "%/*":
            return os.path.dirname(value) if value and not found[3] else UNKNOWN
        return value

    def _output(self, statements: list[Node]) -> str:
        """Only the usual ways for a script to find its own folder, or a program."""
        commands = [command for statement in statements for command in _commands(statement)]
        if len(commands) > 2 or any(command.type != "command" for command in commands):
            return UNKNOWN
        if self._scene.is_spent():
            return UNKNOWN
        told, self._substitute = self._substitute, lambda _: None
        words = [[w for w in self.split(syntax.parts(c)) if w[:1] != "-"] for c in commands]
        self._substitute = told
        match words:
            case [["dirname", path]]:
                return os.path.dirname(path) or "."
            case [["realpath" | "readlink", path]] | [["cd", path], ["pwd"]]:
                return self.scene().path(path)
            case [["pwd"]]:
                return self.values.get("PWD", UNKNOWN)
            case [[_, program]] if syntax.text(commands[0]).startswith(("which ", "command -v ")):
                return program
        return UNKNOWN


def _arguments(tree: Node) -> list[Node]:
    """Those of each command in it, and the files that it redirects."""
    own = [*tree.children_by_field_name("argument"), *tree.children_by_field_name("destination")]
    return own + [a for part in syntax.parts(tree) if part not in own for a in _arguments(part)]


def _commands(statement: Node) -> list[Node]:
    """Those of a list. Only a `cd` can lose its output and still tell the same."""
    inner = syntax.parts(statement)
    if statement.type == "list":
        return [command for part in inner for command in _commands(part)]
    if statement.type == "redirected_statement" and syntax.text(statement).startswith("cd "):
        return inner[:1] if inner[0].type == "command" else [statement]
    return [statement]
