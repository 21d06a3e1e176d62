"""Worlds that tools act on, and what can be learnt about their tools by trying them."""
