"""Hiding the values of the fields that a user names."""
