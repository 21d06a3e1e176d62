"""Where each value of a call came from."""
