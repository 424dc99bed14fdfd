"""The report of one night."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Report:
    html: str
    # For the Dagster UI, as Markdown. Only the page is stored.
    first_screen: str = ""
    pictures: str = ""
    failed_floors: int = 0  # for its receipt, from which `detslice list` knows
