"""The hook that coding agents call before each tool call.

It runs hundreds of times an hour, so its modules import neither typing nor pathlib.
"""
