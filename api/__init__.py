"""The stop button, veto and flight recorder for software that acts unattended."""
