"""The council: asking the seats, and reading what they answer.

Start with `round`, which briefs the seats and collects their replies. `client` asks them all at
once, models through `http` and its `providers`. `parsing` turns a reply into a vote, and `external`
does the same for votes that are handed in. The rule that judges the votes is in `records.votes`.
"""
