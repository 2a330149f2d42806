"""The work behind `simulate`, and the file of its result."""
