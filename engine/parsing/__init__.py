"""Read what people and models write, within the stated limits."""
