"""How good or bad a line of text is. Front ends pick its colour by this.

It stands apart from `summaries.py` so that `killgate status` need not load every record class.
"""

from typing import Literal

Tone = Literal["plain", "quiet", "good", "warn", "bad"]
