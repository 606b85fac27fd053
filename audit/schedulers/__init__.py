"""One reader for each scheduler. Its `read(source)` yields the jobs in that source."""
