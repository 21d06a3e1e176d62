"""From an episode to its score, and from scores to their totals."""
