"""All shared reading of natural language."""
