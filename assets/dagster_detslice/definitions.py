"""The code location for ./detslice.toml, or for the file that $DETSLICE_CONFIG names."""

import os

from dagster_detslice.build import RESULTS_VARIABLE, build_definitions

defs = build_definitions(results=os.environ.get(RESULTS_VARIABLE), standalone=True)
