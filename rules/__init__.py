"""Match a tool call against patterns, and against killgate's protection of itself.

The hook loads this on every call, so it uses the standard library only, without typing or pathlib.
"""
