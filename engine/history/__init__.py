"""Read the past: decisions as they stood, what other rules would have made of them, totals."""
