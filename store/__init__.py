"""Records, hash chain, database and live feed. Knows no rule."""
