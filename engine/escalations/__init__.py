"""Escalations are whatever waits for a person: `asking` opens them, `answering` closes them."""
