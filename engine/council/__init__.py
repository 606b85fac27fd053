"""Seats, votes and rounds."""
