"""What a coding agent's command would lose, whose that is, and whether the user asked for it."""
