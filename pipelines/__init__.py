"""The two tasks and their parts."""
