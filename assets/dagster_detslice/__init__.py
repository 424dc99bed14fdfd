"""detslice's Dagster assets, checks, job, schedule and sensor, and the command line that launches them."""
