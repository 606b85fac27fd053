"""Rules for tests, and a policy of the kind that a support agent would have."""

from support.council import table


def rule(name, then, **fields):
    return table("[rules]", name=name, then=then, **fields)


SUPPORT = (
    rule("reads", "allow", tool=["read_*", "search"])
    + rule("small refunds", "allow", tool="refund", when=["amount < 50", "currency == 'usd'"])
    + rule("large refunds", "ask", tool="refund", when=["amount > 500"], reason="That is a lot.")
    + rule("mail", "allow", tool="send_email", limit="3/1h")
    + rule("no deleting", "deny", tool="delete_*", reason="Archive it instead.")
)
