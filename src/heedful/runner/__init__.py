"""Playing episodes with models: who plays, budgets, saving and resuming."""
