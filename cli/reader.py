"""`reader`: print a flag reader in another language."""

import os
import sys
from argparse import ArgumentParser, Namespace

from killgate.cli import output
from killgate.core.home import Home
from killgate.lever import readers


def reader_arguments(parser: ArgumentParser) -> None:
    """Add the options of `reader`."""
    parser.add_argument("language", choices=readers.LANGUAGES)
    parser.add_argument("--esm", action="store_true", help="for js: an ES module, not CommonJS")


def reader(args: Namespace) -> int:
    """Print the source of a flag reader for this home."""
    # As bytes: the home's path must come out exactly, whatever it holds.
    source = readers.source(Home.find(args.home), args.language, esm=args.esm)
    sys.stdout.buffer.write(os.fsencode(source))
    return output.YES
