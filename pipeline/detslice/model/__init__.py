"""What passes between stages: schemas, the catalog, settings and errors. Nothing here imports torch."""
