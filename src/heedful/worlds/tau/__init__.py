"""The worlds of tau2-bench, written anew over its published databases."""
