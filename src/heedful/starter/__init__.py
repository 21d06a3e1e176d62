"""A first policy from logs: each tool's likely effect, and the limits that its use suggests."""
