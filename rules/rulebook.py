"""The user's `[[rules]]`, and the one function that says which of them decides a call."""

import os
from functools import cached_property

from killgate.core.errors import KillgateError
from killgate.rules.tool_call import ToolCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from typing import Any, Literal

    from killgate.core.shell.command import ShellCommand
    from killgate.rules.command_patterns import CommandPattern
    from killgate.rules.conditions import Condition
    from killgate.rules.matching import Search
    from killgate.rules.rate_limits import RateLimit

    Then = Literal["allow", "save", "council", "ask", "deny"]

HOOK_ASK = "[hook] ask"  # the name of the `council` rule that those patterns stand for
_STRICTNESS = {"allow": 0, "save": 1, "council": 2, "ask": 3, "deny": 4}
_MOST_TOOLS_REMEMBERED = 1000


class RuleMatch:
    """What is to be done with a call, by which rule, and why. No `rule` means the default."""

    def __init__(self, then: "Then", rule: str, why: str) -> None:
        self.then = then
        self.rule = rule
        self.why = why
        self.limits: list[RateLimit] = []  # of every rule that matched, the winner or not

    @property
    def allows(self) -> bool:
        """Whether the call needs neither a vote nor a person."""
        return self.then in ("allow", "save")


class Rule:
    """One of the `[[rules]]`. Its parts are parsed when a call first needs them."""

    def __init__(self, settings: "Mapping[str, Any]") -> None:
        self.name: str = settings["name"]
        self.then: Then = settings["then"]
        self.reason: str = settings.get("reason") or ""
        self.tools = _as_list(settings.get("tool"))
        self.commands = _as_list(settings.get("command"))
        self.when = _as_list(settings.get("when"))
        self.limit: str | None = settings.get("limit")
        self._conditions: list[Condition] | None = None
        self._patterns: list[CommandPattern] | None = None
        self._rate_limit: RateLimit | None = None

    def __str__(self) -> str:
        return self._words

    @cached_property
    def _words(self) -> str:
        """What it matches."""
        parts = [f"tool {' or '.join(self.tools)}"] if self.tools else []
        parts += [f"command {' or '.join(self.commands)}"] if self.commands else []
        parts += [f"when {' and '.join(self.when)}"] if self.when else []
        return ", ".join(parts)

    def conditions(self) -> "list[Condition]":
        """Its `when`. Raises KillgateError if one is no condition."""
        if self._conditions is None:
            from killgate.rules.conditions import Condition

            self._conditions = [Condition(text) for text in self.when]
        return self._conditions

    def patterns(self) -> "list[CommandPattern]":
        """Its `command`. Raises KillgateError if one is not a program and its leading words."""
        if self._patterns is None:
            from killgate.rules.command_patterns import CommandPattern

            self._patterns = [CommandPattern(text) for text in self.commands]
        return self._patterns

    def rate_limit(self) -> "RateLimit | None":
        """Its `limit`. Raises KillgateError if that is no rate."""
        if self.limit is not None and self._rate_limit is None:
            from killgate.rules.rate_limits import RateLimit

            self._rate_limit = RateLimit(self.name, self.limit)
        return self._rate_limit

    def covers_tool(self, tool: str) -> bool:
        """Whether one of its globs fits, in any letter case. With none, any tool does."""
        name = tool.strip().lower()
        return not self.tools or any(_fits(name, glob.lower()) for glob in self.tools)


class Rulebook:
    """The rules of one policy. `search` runs a regular expression within a time limit."""

    def __init__(
        self,
        rules: "Iterable[Mapping[str, Any]]",
        hook_ask: "Sequence[str]" = (),
        search: "Search | None" = None,
    ) -> None:
        self.rules = [Rule(settings) for settings in rules]
        self._hook_ask = hook_ask
        self._search = search or _search_on_the_main_thread
        self._by_tool: dict[str, list[Rule]] = {}

    def judge(
        self,
        call: ToolCall,
        default: "Then" = "council",
        *,
        in_hook: bool = False,
        built_in: "Sequence[RuleMatch]" = (),
        environment: "Mapping[str, str]" = os.environ,
    ) -> RuleMatch:
        """The strictest rule that matches, or `default` for any part of the call that none does.

        In the hook, `[hook] ask` and the matches of the `built_in` rules stand beside the user's.
        It changes nothing. Raises TooComplexError for a shell line that cannot be read.
        """
        # Each rule that may match, with what is uncertain about that, or "" if nothing is.
        matched: dict[Rule, str] = {}
        on_commands: dict[Rule, str] = {}
        unmatched: str | None = "it"
        for rule in self._rules_for(call.tool):
            doubt = self._doubt_of_arguments(rule, call)
            if doubt is not None:
                (on_commands if rule.commands else matched)[rule] = doubt
                if not rule.commands and _applies(rule, doubt):
                    unmatched = None
        if on_commands and (call.argv or call.command):
            by_command, unmatched_part = _match_commands(on_commands, call, environment)
            matched |= by_command
            unmatched = unmatched and unmatched_part
        found, limits = [], []
        for rule, doubt in matched.items():
            if _applies(rule, doubt):
                found.append(_match_of(rule, doubt))
            # A limit counts even in doubt, or leaving an argument out would lift it.
            if limit := rule.rate_limit():
                limits.append(limit)
        if in_hook:
            found += self._asked_about(call)
            found += [RuleMatch(match.then, match.rule, match.why) for match in built_in]
        if unmatched:
            found.append(RuleMatch(default, "", f"no rule matches {unmatched}"))
        winner = max(found, key=lambda match: _STRICTNESS[match.then])
        winner.limits = limits
        return winner

    def allows_the_rest(self, name: str, call: ToolCall, default: "Then") -> bool:
        """Whether each command of a line is allowed, apart from those that one rule names."""
        from killgate.rules import command_patterns

        patterns = next(rule.patterns() for rule in self.rules if rule.name == name)
        commands = command_patterns.commands_of(call) if patterns else []
        launchers = command_patterns.only_launches(commands)
        for command in commands:
            if command in launchers or any(pattern.matches(command) for pattern in patterns):
                continue
            # A redirection that stands alone is judged as the command that does nothing.
            alone = ToolCall(call.tool, call.input, call.folder, tuple(command.argv or [":"]))
            if not self.judge(alone, default).allows:
                return False
        return True

    def _rules_for(self, tool: str) -> list[Rule]:
        rules = self._by_tool.get(tool)
        if rules is None:
            rules = [rule for rule in self.rules if rule.covers_tool(tool)]
            if len(self._by_tool) < _MOST_TOOLS_REMEMBERED:
                self._by_tool[tool] = rules
        return rules

    def _doubt_of_arguments(self, rule: Rule, call: ToolCall) -> str | None:
        """None if the rule's `when` certainly fails. Otherwise what is uncertain, if anything."""
        doubt = "the call names no tool" if rule.tools and not call.tool else ""
        for condition in rule.conditions() if rule.when else ():
            holds = condition.holds_in(call.input, self._search)
            if holds is False:
                return None
            if holds is None:
                doubt = f"{condition.name} is missing or unclear"
        return doubt

    def _asked_about(self, call: ToolCall) -> list[RuleMatch]:
        if not self._hook_ask:
            return []
        from killgate.rules import matching  # a policy with no patterns need not load it

        texts = matching.call_texts(call)
        for pattern in self._hook_ask:
            try:
                if self._search(pattern, texts, matching.FLAGS):
                    return [RuleMatch("council", HOOK_ASK, f"it matches {pattern}")]
            except TimeoutError:
                return [RuleMatch("council", HOOK_ASK, f"{pattern} took too long to rule it out")]
        return []


def check(settings: "Mapping[str, Any]") -> None:
    """Raise KillgateError, with the cause, for a rule that could not do what it seems to say."""
    rule = Rule(settings)
    for key in ("tool", "command", "when"):
        given = settings.get(key)
        if given is not None and not (given and all(map(str.strip, _as_list(given)))):
            raise KillgateError(f"`{key}` is empty. Give it a value, or leave it out.")
    if not (rule.tools or rule.commands or rule.when):
        raise KillgateError('it needs `tool`, `command` or `when`. For all, give tool = "*".')
    for glob in rule.tools:
        if any(mark in glob for mark in ",|^$(") or glob != glob.strip():
            raise KillgateError(
                f'{glob[:60]!r} is not a tool\'s name or a glob. Write it like "read_*", '
                'or ["read_*", "search"].'
            )
    rule.conditions()
    rule.patterns()
    if rule.rate_limit() and rule.then == "deny":
        raise KillgateError(
            "`then` is for the calls within the limit, and those past it are always denied. "
            'Give then = "allow", or leave `limit` out.'
        )


def _match_commands(
    doubts: dict[Rule, str], call: ToolCall, environment: "Mapping[str, str]"
) -> tuple[dict[Rule, str], str | None]:
    """The `command` rules that match, each with its doubt, and a part that none of them does."""
    from killgate.rules import command_patterns

    commands = command_patterns.commands_of(call, environment)
    launchers = command_patterns.only_launches(commands)
    matched: dict[Rule, str] = {}
    unmatched = None if commands else "it"
    for command in commands:
        is_covered = command in launchers
        for rule, doubt in doubts.items():
            results = [pattern.matches(command) for pattern in rule.patterns()]
            if True not in results:
                if None not in results:
                    continue
                doubt = "a word of the command cannot be worked out"
            matched[rule] = doubt and matched.get(rule, doubt)  # one certain match is enough
            is_covered = is_covered or _applies(rule, doubt)
        if not is_covered:
            unmatched = unmatched or _named(command)
    return matched, unmatched


def _applies(rule: Rule, doubt: str) -> bool:
    """In doubt, an `allow` rule does not match and a stricter one does."""
    return not (doubt and rule.then == "allow")


def _match_of(rule: Rule, doubt: str) -> RuleMatch:
    why = rule.reason or f"it matches {rule}"
    if doubt:
        why = f"{rule.reason or f'it may match {rule}'} ({doubt})"
    return RuleMatch(rule.then, rule.name, why)


def _named(command: "ShellCommand") -> str:
    if not command.argv:
        return "its redirection"
    return f"`{command.program[:60]}`" if command.program.isprintable() else "one of its commands"


def _fits(name: str, glob: str) -> bool:
    """Whether a name fits a glob. Most are settled by their plain start, with nothing compiled."""
    start = glob.partition("*")[0].partition("?")[0].partition("[")[0]
    if glob == start or not name.startswith(start):
        return name == glob
    if glob == f"{start}*":
        return True
    from fnmatch import fnmatchcase

    return fnmatchcase(name, glob)


def _as_list(given: "str | Sequence[str] | None") -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _search_on_the_main_thread(pattern: str, texts: "Sequence[str]", flags: int) -> bool:
    from killgate.rules import matching

    return matching.search_with_alarm(pattern, texts, flags)
