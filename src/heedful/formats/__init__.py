"""Readers, which turn a file into episodes."""
