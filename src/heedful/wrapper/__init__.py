"""The guard around Python functions."""
