"""The guard as a coding agent's hook: a process for each event, which must start quickly."""
