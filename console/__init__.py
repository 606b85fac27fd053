"""The operator's console: app, screens and keys."""
