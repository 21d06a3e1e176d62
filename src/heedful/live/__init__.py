"""The session in front of a running agent: its rulings, approvals and turns."""
