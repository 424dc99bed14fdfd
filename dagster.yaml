# The database that `detslice run` and `detslice ui` use too: `_dagster` in the results folder.
storage:
  sqlite:
    base_dir: data/results/_dagster

python_logs:  # or every worker process prints a debug line
  python_log_level: INFO

nux:  # the sign-up dialog
  enabled: false

telemetry:
  enabled: false

# One run at a time, so that a night's baseline is complete before it is needed.
concurrency:
  runs:
    max_concurrent_runs: 1

# Capturing output would take over the terminal. Steps report through the event log.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
