"""Read the logs of a system that killgate does not govern."""
