"""Training and evaluating the English detector."""
