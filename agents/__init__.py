"""Govern agents that were not written for killgate, with a coding-agent hook or an MCP proxy."""
