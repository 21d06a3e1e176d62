"""The commands as functions. `heedful` itself exports the names that are public."""
