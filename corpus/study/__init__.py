"""A run's results, and what is made of them: outputs, review sheets, statistics and the report."""
