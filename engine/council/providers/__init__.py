"""One small adapter for each kind of model server: how to ask it, and how to read its answer.

Start with `adapter`, which says what each must provide. `registry` lists them.
"""
