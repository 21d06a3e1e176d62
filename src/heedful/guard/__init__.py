"""The one door that every tool call passes through, and the rules that it applies."""
