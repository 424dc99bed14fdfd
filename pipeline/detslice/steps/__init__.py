"""An evaluation on disk, step by step.

Every step writes whole files, skips what exists, and first does any earlier step whose files are
missing. So any step may be killed, repeated, or run alone. The Dagster assets are thin calls to these.
"""
