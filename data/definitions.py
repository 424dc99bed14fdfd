"""The sample's code location, which `dg dev` and `dagster dev` load in the checkout."""

import os
from pathlib import Path

from dagster_detslice.build import build_definitions

defs = build_definitions(
    os.environ.get("DETSLICE_CONFIG") or Path(__file__).with_name("detslice.toml"), standalone=True
)
