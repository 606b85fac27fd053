"""Strategies with their kill condition written in advance."""
