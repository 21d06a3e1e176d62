"""Records: what happened in an episode, and how it was scored."""
