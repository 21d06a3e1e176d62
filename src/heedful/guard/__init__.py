"""The one door that every tool call passes through, and what its gates may see."""
