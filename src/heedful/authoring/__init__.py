"""Starter policies, and checking, explaining, comparing and drafting rules."""
