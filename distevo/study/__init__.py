"""A study from end to end: its job file, its runs, and its results."""
