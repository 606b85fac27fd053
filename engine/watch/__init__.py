"""The SRE watch: signals, repairs, and the duties of the background process."""
