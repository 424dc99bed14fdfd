"""Days as they are written in the names of files."""

import datetime
import re
from contextlib import suppress

YEAR_FIRST = re.compile(r"(\d{4})(?:[-_.](\d\d?)[-_.](\d\d?)|(\d\d)(\d\d))")


def dates_in(text: str) -> list[datetime.date]:
    """Every day that the text names with the year first."""
    dates = []
    for found in YEAR_FIRST.finditer(text):
        with suppress(ValueError):
            dates.append(datetime.date(*map(int, filter(None, found.groups()))))
    return dates
