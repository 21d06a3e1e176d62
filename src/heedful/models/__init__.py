"""Adapters, which translate an `Ask` for a model's API and its answer back into a `Reply`."""
