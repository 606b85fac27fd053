"""What the kill gate is made of: actions, rulings, the retry queue, cycles and the budget."""
