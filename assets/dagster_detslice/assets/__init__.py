"""The assets, in the order of the pipeline. Each body is a few lines around one of the engine's steps."""

from dagster_detslice.assets import inputs, matching, report, tables, verdict

ALL_ASSETS = [*inputs.ASSETS, *matching.ASSETS, *tables.ASSETS, *verdict.ASSETS, *report.ASSETS]
