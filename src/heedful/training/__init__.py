"""Training a model: the environment, its rewards, and training data."""
