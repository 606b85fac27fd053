"""One small adapter for each kind of model server: how to ask, and how to read the answer."""
