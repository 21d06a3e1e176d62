"""A live conversation's lines, and the stores that keep them."""
