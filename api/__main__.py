"""`python -m killgate` is the command line."""

import sys

from killgate.cli.main import program

sys.exit(program())
