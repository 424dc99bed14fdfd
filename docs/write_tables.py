"""Write the column reference in tables.md from the declared schemas."""

from pathlib import Path

from detslice.model.tables import TABLES

PAGE = Path(__file__).with_name("tables.md")
MARKER = "<!-- Written by `python -m docs.write_tables`. -->\n"


def page():
    parts, described = [PAGE.read_text().partition(MARKER)[0] + MARKER], set()
    for name, table in TABLES.items():
        known = [f"`{column}`" for column, about in table.columns.items() if (column, about) in described]
        new = [
            f"| `{column}` | {about[1]} |\n"
            for column, about in table.columns.items()
            if (column, about) not in described
        ]
        above = f" As above: {', '.join(known)}." if known else ""
        parts.append(
            f"## {name}\n\n{table.row}{above}\n" + "".join(["\n| Column | |\n|---|---|\n", *new] if new else [])
        )
        described |= set(table.columns.items())
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
