"""Saves what git could not give back before a call, compares afterwards, and puts back."""
