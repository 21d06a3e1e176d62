"""Training data that does not teach the fault."""
