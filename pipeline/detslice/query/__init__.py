"""From an evaluation to its tables, and from a slice to its objects, for every front end."""
