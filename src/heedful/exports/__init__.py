"""Finished runs in other formats."""
