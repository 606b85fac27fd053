"""`killgate exam`: put labelled cases to the seats, to learn how well they judge.

`cases` reads the cases, `asking` collects the votes, and `scoring` works out the result. None of it
goes through the gate, so nothing is authorised, halted or escalated.
"""
