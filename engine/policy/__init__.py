"""What killgate.toml may say, and the recorded policy that is in force."""
