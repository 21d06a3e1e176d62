"""Harm that a conversation shows by itself, with no reference and no policy."""
