"""Widgets draw frozen views and send intent upward. They do no I/O."""
