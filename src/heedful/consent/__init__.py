"""Reads what an agent asked or claimed, and what the user answered or requested."""
