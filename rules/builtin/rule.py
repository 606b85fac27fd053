"""A built-in rule, and a call's match with one."""

from killgate.rules.saves.at_risk import AtRisk

SAVE, COUNCIL = "save", "council"


class BuiltinRule:
    """One kind of accident. `spellings` is explained in the module of that name.

    The tests check that it matches each line of `catches`, and that no rule matches one of
    `spares`, in a project that holds unsaved work.
    """

    def __init__(
        self,
        name: str,
        *,
        reason: str,
        safer: str,
        catches: list[str],
        spares: list[str],
        spellings: dict[str, list[str]] | None = None,
    ) -> None:
        self.name = name
        self.group = name.partition(".")[0]
        self.reason = reason
        self.safer = safer
        self.catches = catches
        self.spares = spares
        self.spellings = spellings or {}


class BuiltinMatch:
    """What one rule says of a call."""

    def __init__(self, rule: BuiltinRule, *, then: str, stake: str, at_risk: AtRisk | None) -> None:
        self.rule = rule.name
        self.group = rule.group
        self.reason = rule.reason
        self.safer = rule.safer
        self.then = then  # SAVE or COUNCIL
        self.stake = stake  # such as "3 uncommitted files, 212 lines"
        self.at_risk = at_risk  # what can be saved, whoever lets the call run
