"""What a command would do, worked out without running any part of it.

A hook imports this for every call of a coding agent, so nothing here may be slow to import.
"""
