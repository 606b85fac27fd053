"""Count what an agent spends on its own model against the same budget as the council's votes."""

from decimal import Decimal, InvalidOperation

from killgate.core import agent_names
from killgate.core.errors import KillgateError
from killgate.core.text import one_line
from killgate.engine.gate import budget
from killgate.engine.gate.budget import Burn
from killgate.engine.records import calls, scope_totals
from killgate.engine.records.calls import Spend
from killgate.engine.workspace import pausing
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import flags

_MOST_USD = 10**9
_MOST_TOKENS = 10**12


def spend(
    workspace: Workspace,
    scope: str,
    agent: str,
    *,
    usd: object = None,
    model: str | None = None,
    tokens_in: int | None = None,
    tokens_out: int | None = None,
) -> tuple[Spend, Burn | None]:
    """Record an amount, or tokens at the model's price. Returns that, and any cap that is passed.

    Passing a cap pauses whatever spent it: the agent, or the scope if it has no name.
    """
    spender = agent_names.flag_scope(agent) if agent else scope
    for count in (tokens_in, tokens_out):
        if count is not None and not (type(count) is int and 0 <= count <= _MOST_TOKENS):
            raise KillgateError(f"A count of tokens is a whole number from 0 up, not {count!r}.")
    amount = _checked(_priced(model, tokens_in, tokens_out) if usd is None else usd)
    with workspace.write() as tx:
        scope_totals.require_live(tx, scope)
        before = tx.newest(calls.spend_key(agent), Spend)
        spent = Spend(
            usd=amount,
            total_usd=amount + (before.total_usd if before else 0),
            agent=agent,
            model=one_line(model or "", 100),
            tokens_in=tokens_in,
            tokens_out=tokens_out,
        )
        tx.append(spent, scope, key=calls.spend_key(agent))
        totals = scope_totals.of(tx, scope).charged([amount], tx.now)
        tx.append(scope_totals.TotalsUpdate(totals), scope, key=scope_totals.key(scope))
        burn = budget.exceeded(workspace.snapshot(tx), workspace.policy(tx), scope)
    if burn and all(hold.kind != "budget" for hold in flags.holds_on(workspace.home, spender)):
        pausing.impose(workspace, spender, str(burn), "budget")
    return spent, burn


def _checked(usd: object) -> Decimal:
    try:
        amount = Decimal(str(usd))
        if 0 <= amount <= _MOST_USD:
            return abs(round(amount, 10).normalize() + 0)  # in plain digits, and never -0
    except InvalidOperation:
        pass
    raise KillgateError(
        f"Spending is a number of dollars from 0 up, and cannot be {str(usd)[:40]}."
    )


def _priced(model: str | None, tokens_in: int | None, tokens_out: int | None) -> Decimal:
    if not model or (tokens_in is None and tokens_out is None):
        raise KillgateError("Give either usd, or model with tokens_in and tokens_out.")
    from killgate.engine.council.list_prices import Usage, calc_price

    usage = Usage(input_tokens=tokens_in or 0, output_tokens=tokens_out or 0)
    # Frameworks put the provider first, as in openai:gpt-4o and anthropic/claude-sonnet-4.
    for name in (model, model.partition(":")[2], model.partition("/")[2]):
        try:
            return calc_price(usage, name).total_price
        except LookupError:
            continue
    raise KillgateError(
        f"The price of the model {one_line(model, 80)} is not known, so nothing was counted. "
        "Give the cost in dollars instead."
    )
