"""Heedful measures what a tool-calling agent did on the way to its answer."""

__version__ = "0.1.0"
