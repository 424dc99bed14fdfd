"""The report of one night."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Report:
    html: str
    # For the Dagster UI, as Markdown. Only the page is stored.
    first_screen: str = ""
    pictures: str = ""
