"""Programs that run code, and where each takes it from."""

import os
from collections.abc import Sequence

from killgate.core.shell import options

_FAMILIES = {
    **dict.fromkeys(("sh", "bash", "dash", "ash", "ksh", "zsh"), "shell"),
    **dict.fromkeys(("python", "pypy"), "python"),
    **dict.fromkeys(("node", "nodejs", "bun", "deno", "tsx", "ts-node"), "js"),
    **dict.fromkeys(("perl", "ruby", "php", "lua", "Rscript", "expect", "osascript"), "other"),
}
# Of each family: the options that take a value, and those whose value is code.
# To a shell and to Python, -c only says that the first operand is code.
_OPTIONS = {
    "shell": ("-o +o -O +O --rcfile", ""),
    "python": ("-W -X", ""),
    "js": (
        "--env-file --input-type --config -r --require --import --loader --experimental-loader "
        "--preload -C --conditions --title --tsconfig --disable-warning --unhandled-rejections",
        "-e --eval -p",
    ),
    "other": ("-d -I -M", "-e -E -r"),
}
_LONG_WITH_ONE_DASH = ("-norc", "-noprofile", "-noediting", "-login", "-posix", "-rcfile")  # bash's


class Invocation:
    """What an interpreter is told to run: `code`, a `module`, a `script`, or else its input."""

    def __init__(self, family: str, given: options.Options, arguments: list[str]) -> None:
        self.family = family
        self.options = given
        self.arguments = arguments  # those that the code gets
        self.code: str | None = None
        self.module = ""
        self.script = ""

    @property
    def runs_input(self) -> bool:
        """Whether the code comes from standard input."""
        return self.code is None and not (self.module or self.script)

    def has(self, *names: str) -> bool:
        """Whether the interpreter itself was given one of these options."""
        return bool(options.values(self.options, *names))


def family_of(program: str) -> str | None:
    """`shell`, `python`, `js` or `other`, if the program is an interpreter."""
    return _FAMILIES.get(os.path.basename(program).rstrip("0123456789."))


def invocation_of(argv: Sequence[str]) -> Invocation | None:
    """What a command runs, if its program is an interpreter."""
    family = family_of(argv[0]) if argv else None
    if family is None:
        return None
    words = list(argv[1:])
    if os.path.basename(argv[0]) in ("deno", "bun") and words[:1] == ["run"]:
        words = words[1:]
    if family == "shell":
        words = [f"-{word}" if word in _LONG_WITH_ONE_DASH else word for word in words]
    with_value, with_code = _OPTIONS[family]
    if os.path.basename(argv[0]).startswith("ruby"):  # its -r names a library, where PHP's is code
        with_value, with_code = "-I -r -C -E", "-e"
    if family == "python":
        return _python(words, with_value)
    given, rest = options.leading(words, f"{with_value} {with_code}")
    invocation = Invocation(family, given, rest)
    code = options.values(given, *with_code.split())
    if code:
        invocation.code = code[0] if len(code) == 1 else "\n".join(code)
    elif rest and family == "shell" and invocation.has("-c"):
        invocation.code = rest.pop(0)
    elif rest and not (family == "shell" and invocation.has("-s")):
        invocation.script = _script(rest.pop(0))
    return invocation


def _python(words: list[str], with_value: str) -> Invocation:
    words = [piece for word in words[:1] for piece in _detached(word)] + words[1:]
    given, rest = options.leading(words, with_value)
    invocation = Invocation("python", given, rest[1:])
    if rest and invocation.has("-c"):
        invocation.code = rest[0]
    elif rest and invocation.has("-m"):
        invocation.module = rest[0]
    elif rest:
        invocation.script = _script(rest[0])
    return invocation


def _detached(word: str) -> list[str]:
    """`-mjson.tool` is `-m json.tool`."""
    return [word[:2], word[2:]] if word[:2] in ("-c", "-m") and word[2:] else [word]


def _script(word: str) -> str:
    return "" if word in ("-", "/dev/stdin") else word
