"""The function behind each command: it computes, fills the run folder and returns the result."""
