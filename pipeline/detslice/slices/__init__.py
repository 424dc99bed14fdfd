"""Slicing: groups of matched rows, counted. Nothing is matched again here."""
