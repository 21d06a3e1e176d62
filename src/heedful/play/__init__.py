"""How an episode is played: what a suite supplies, and the drivers that answer it."""
