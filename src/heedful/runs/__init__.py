"""Runs: finding inputs, scheduling episodes, scoring them, and the folder that holds it all."""
