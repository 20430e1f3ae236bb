"""One file a method: which tasks, in which order, and how their results merge."""
