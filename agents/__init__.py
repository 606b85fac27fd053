"""The doors for agents that were not written for killgate: the coding-agent hook."""
