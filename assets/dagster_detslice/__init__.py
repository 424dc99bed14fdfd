"""detslice's Dagster assets, checks, job, schedule and sensor."""
