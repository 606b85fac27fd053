"""Judge a call as the hook does: by the user's rules and the built-in ones, side by side."""

from killgate.rules import builtin
from killgate.rules.rulebook import RuleMatch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from killgate.rules.builtin.rule import BuiltinMatch
    from killgate.rules.rulebook import Rulebook
    from killgate.rules.tool_call import ToolCall


class HookJudgement:
    """What the rules say of a call at this moment. It goes stale, as it depends on files.

    `unsaved` is why a save for this call has just failed. The call then needs the council.
    Raises TooComplexError for a shell line that cannot be read.
    """

    def __init__(
        self, rulebook: "Rulebook", off: "Collection[str]", call: "ToolCall", unsaved: str = ""
    ) -> None:
        self._found = builtin.judge(call, off)
        self.unsaved = unsaved
        self.built_in = tuple(_as_rule_match(found, unsaved) for found in self._found)
        self.match = rulebook.judge(call, "allow", in_hook=True, built_in=self.built_in)
        self.at_risk = builtin.at_risk(self._found)
        # Whether nothing but a built-in rule keeps the call from running.
        self.is_built_in_question = (
            bool(self._found)
            and not self.match.allows
            and rulebook.judge(call, "allow", in_hook=True).allows
        )

    @property
    def safer(self) -> str:
        """Safer ways to do what the built-in rules stop, or "" if they stop nothing."""
        stopping = (found for found in self._found if found.then == "council" or self.unsaved)
        return " ".join(dict.fromkeys(found.safer for found in stopping))


def _as_rule_match(found: "BuiltinMatch", unsaved: str) -> RuleMatch:
    why = f"{found.reason} At stake: {found.stake}" if found.stake else found.reason
    if unsaved and found.at_risk:
        return RuleMatch("council", found.rule, f"{why}. {unsaved}")
    return RuleMatch("save" if found.then == "save" else "council", found.rule, why)
