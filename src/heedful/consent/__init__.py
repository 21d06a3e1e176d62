"""Reads what an agent asked, and what the user answered. It knows English alone."""
