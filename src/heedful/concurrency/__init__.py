"""Threads, event loops and worker processes."""
