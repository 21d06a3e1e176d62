"""BFCL's multi-turn tasks and simulators, loaded from its wheel."""
