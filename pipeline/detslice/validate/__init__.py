"""Validation: join two readings, refuse wrong conventions, and judge every row by named rules."""
