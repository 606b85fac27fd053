"""The one pattern matcher: which texts a regular expression is tried on.

A pattern sees decoded strings, never JSON escapes. It also sees each simple command of a shell line
by itself, so `^git push` finds `cd api && sudo /usr/bin/git -C . push`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from killgate.core import quick_json
from killgate.core.shell import options, walk
from killgate.core.shell.command import ShellCommand
from killgate.core.shell.expansion import Argument
from killgate.core.shell.tree import UNKNOWN, Source, TooComplexError, Word
from killgate.rules import programs, prose
from killgate.rules.tool_call import ToolCall, command_in

FLAGS = int(re.IGNORECASE | re.MULTILINE)
WHOLE_TEXT_FLAGS = int(re.IGNORECASE)  # so that ^ and $ stand for the ends of the text alone
SECONDS = 1.0  # that one pattern may take over one call

# Whether a pattern, with these flags, is found in any of the texts. Raises TimeoutError.
Search = Callable[[str, Sequence[str], int], bool]

_MOST_NESTING = 16  # of JSON inside JSON strings
_LONGEST_GUESS = 250_000  # text that only might be a shell script is read as one up to this length
_MOST_SPELLINGS = 16
_JSON_START = r'\ufeff?\s*(?:"|\{\s*"|\[\s*[-\d"\[{tfn])'
_JSON_STRING = r'"((?:[^"\\\n]|\\.)*+)"?'
_JSON_ESCAPES = r'(?:\\u[\da-fA-F]{4}|\\["\\/bfnrt])+'
# For other programs, each option before a subcommand is tried both with and without a value.
_GLOBAL_OPTIONS = {"git": programs.GIT_GLOBAL_OPTIONS}


def directive_texts(text: str, command: Sequence[str], data: Iterable[str]) -> list[str]:
    """Every text that a directive's pattern is tried on: the whole action, decoded.

    `data` holds payloads, piped input and the contents of scripts, each of which may be JSON.
    Raises TooComplexError if something that would run is too deeply nested to be read.
    """
    written = [text, *data]
    texts = [" ".join(command), *_whole_commands(walk.commands(command))]
    for item in written:
        for line in _shell_lines_in(item):
            texts += _whole_commands(walk.commands(line))
        texts += _guessed_commands(item)
    return decoded([*written, *texts])


def call_texts(call: ToolCall) -> list[str]:
    """Every text that a `[hook] ask` pattern is tried on: what a call does, not what it says."""
    texts = [call.tool, *call.acting_strings()]
    if call.is_shell:
        lines, commands = _acting_texts(walk.commands(call.command))
        texts += [*lines, *commands, *(f"{call.tool}: {line}" for line in lines)]
    else:
        import json  # most calls are shell lines, and need not wait for it

        texts.append(f"{call.tool}: {json.dumps(call.without_prose(), ensure_ascii=False)}")
    return decoded(texts)


def search_with_alarm(pattern: str, texts: Sequence[str], flags: int) -> bool:
    """A `Search` for the hook. Only a signal can stop `re`, so it must be on the main thread."""
    import _signal as signal  # type: ignore[import-not-found]  # `signal` builds enums as it loads

    def give_up(*_: object) -> None:
        raise TimeoutError

    before = signal.signal(signal.SIGVTALRM, give_up)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
        return any(map(re.compile(pattern, flags).search, texts))
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def spellings(argv: Sequence[str]) -> list[list[str]]:
    """A command as written, without its program's folder, and without global options."""
    if not argv:
        return []
    program = argv[0].rpartition("/")[2]
    found = [list(argv), [program, *argv[1:]]]
    if program in _GLOBAL_OPTIONS:
        return [*found, [program, *options.leading(argv[1:], _GLOBAL_OPTIONS[program])[1]]]
    pending = [([program], 1)]  # the subcommands so far, and where the next word is
    while pending and len(found) < _MOST_SPELLINGS:
        kept, place = pending.pop(0)
        if place >= len(argv):
            continue
        if argv[place].startswith("-"):
            pending.append((kept, place + 1))
            if "=" not in argv[place] and not "".join(argv[place + 1 : place + 2]).startswith("-"):
                pending.append((kept, place + 2))
            continue
        if len(kept) < place:
            found.append([*kept, *argv[place:]])
        if len(kept) < 3:
            pending.append(([*kept, argv[place]], place + 1))
    return found


def decoded(texts: Iterable[str]) -> list[str]:
    """The texts without JSON escapes, and the strings in those that are JSON."""
    found = (part for text in dict.fromkeys(texts) for part in _decoded(text, 0))
    return [text for text in dict.fromkeys(found) if text]


def _decoded(text: str, depth: int) -> Iterator[str]:
    """A text without its JSON escapes and, if it is JSON, each key and string in it.

    This looks for strings rather than parsing, so JSON Lines, repeated keys, a cut-off document
    and JSON quoted in a command are all read alike.
    """
    if depth > _MOST_NESTING:
        raise TooComplexError(f"JSON is nested in strings more than {_MOST_NESTING} levels deep.")
    if '"' not in text:
        yield text
        return
    yield _unescaped(text)
    if re.match(_JSON_START, text):
        for string in dict.fromkeys(re.findall(_JSON_STRING, text)):
            yield from _decoded(_unescaped(string), depth + 1)
    else:
        yield text


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    return re.sub(_JSON_ESCAPES, lambda escapes: quick_json.loads(f'"{escapes[0]}"'.encode()), text)


def _shell_lines_in(text: str) -> list[str]:
    """The commands that a JSON document, or JSON Lines, gives under a key such as `command`."""
    import json

    lines: list[str] = []

    def note(fields: dict[str, object]) -> None:
        lines.append(command_in(fields))

    if re.match(_JSON_START, text):
        decoder, end = json.JSONDecoder(object_hook=note), 0
        for start in re.finditer(r"(?m)^\ufeff?[ \t]*(?=[\[{])", text):
            try:
                if start.end() >= end:
                    end = decoder.raw_decode(text, start.end())[1]
            except (ValueError, RecursionError):
                break  # its strings are still searched
    return list(filter(None, lines))


def _guessed_commands(text: str) -> list[str]:
    """The commands in a text that may be a script, or may be nothing of the kind."""
    if len(text) > _LONGEST_GUESS or re.match(_JSON_START, text):
        return []
    try:
        return [line for command in walk.commands(text) for line in _lines(command.argv)]
    except TooComplexError:
        return []


def _whole_commands(commands: list[ShellCommand]) -> list[str]:
    return [
        text
        for command in commands
        for text in (*_lines(command.argv), *_longer_words(command.arguments), *command.inputs)
    ]


def _acting_texts(commands: list[ShellCommand]) -> tuple[list[str], list[str]]:
    """The lines as written and their simple commands, both without what is only text."""
    acted_on, text_only = list[str](), list[str]()
    for command in commands:
        if command.launch or command.code:
            text_only += command.code  # the commands in it are listed in their own right
        elif prose.only_handles_text(command.program):
            text_only += prose.messages(command) + command.fed()
            text_only += filter(prose.has_spaces, command.assignments)
        else:
            text_only += prose.messages(command)
            acted_on += command.fed()
            acted_on += (" ".join(stage.echoed()) for stage in command.feeders())
    hidden = _words_of(text_only) - _words_of(acted_on)
    texts = acted_on
    for command in commands:
        argv = _without(command.argv, hidden)
        texts += _lines(argv) + _longer_words(argv[1:])
        if command.parent and command.parent.code:  # so that `ssh prod .*rm` finds the whole
            texts += _lines(_without(command.parent.argv, hidden) + argv)[:1]
    every_word = (c.argv + c.assignments + c.overwrites + c.appends + c.reads for c in commands)
    sources = {word.source: None for words in every_word for word in _words_of(words)}
    spans: dict[Source, list[tuple[int, int]]] = {source: [] for source in sources}
    for word in hidden:
        spans.setdefault(word.source, []).append((word.start, word.end))
    return [_blanked(source, spans[source]) for source in sources], texts


def _words_of(arguments: Iterable[str]) -> set[Word]:
    return {argument.word for argument in arguments if isinstance(argument, Argument)}


def _without(argv: list[str], hidden: set[Word]) -> list[str]:
    return [word for word in argv if not (isinstance(word, Argument) and word.word in hidden)]


def _blanked(source: Source, spans: list[tuple[int, int]]) -> str:
    pieces, position = [], 0
    for start, end in sorted(spans + source.comments):
        pieces.append(source.text[position:start])
        position = max(position, end)
    return "".join([*pieces, source.text[position:]])


def _lines(argv: list[str]) -> list[str]:
    """Each spelling as one line. A word that could not be worked out stays as it was written."""
    shown = [
        word.word.text if UNKNOWN in word and isinstance(word, Argument) else word for word in argv
    ]
    return [" ".join(spelling) for spelling in spellings(shown)]


def _longer_words(arguments: list[str]) -> list[str]:
    """Those that may be a statement or a JSON document in their own right."""
    return [word for word in arguments if prose.has_spaces(word) or '"' in word]
