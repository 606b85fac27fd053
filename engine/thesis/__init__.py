"""Theses: strategies whose test, and so whose kill condition, is written in advance.

Metrics are recorded by `observing`. When a window closes, `judging` holds them against the legs,
and that judgement is called a gate. If it fails, `polling` collects the seats' `ballots`, which
lead to a verdict: `verdict_page` writes it up, and `publishing` sends it out.

Start with `lifecycle`, which finds the step that is due. `transitions` says what each step does.
"""
