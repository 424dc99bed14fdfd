load_from:
  - python_module: dagster_detslice.definitions
