"""Wraps jobs in `killgate run`: `plan` works out the edits, and `writer` makes or undoes them."""
