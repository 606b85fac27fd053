"""What killgate.toml may say, and the recorded policy that is in force.

Read `settings.py` first: it has a class for each table of the file.
"""
