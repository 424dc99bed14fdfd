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

# One evaluation at a time, so that a night's baseline is complete before it is needed. One checkpoint may run beside it.
concurrency:
  runs:
    max_concurrent_runs: 2
    tag_concurrency_limits:
      - { key: .dagster/detslice_evaluation, limit: 1 }
      - { key: .dagster/detslice_attempt, limit: 1 }
      - { key: dagster/backfill, limit: 1 }

# Capturing output would take over the terminal. Steps report through the event log.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
