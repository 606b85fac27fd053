"""Decides whether a pause stops a job, without running any of it.

A job is first translated into the small language of `flow`: its command by `programs`, shell code
by `shell`, and Python or JavaScript by `script`. Then `paths` walks every path through that flow,
and `status` names the result.
"""
