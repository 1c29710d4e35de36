"""Tables for the terminal."""

import rich.box
import rich.table
from rich.console import Console

from slowwave.report.tables import TextTable

UNLIMITED_WIDTH = 10_000
MAX_ROWS = 200


def print_table(table: TextTable) -> None:
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD)
    for index, name in enumerate(table.header):
        justify: rich.console.JustifyMethod = "left" if index < table.text_columns else "right"
        shown.add_column(name, justify=justify, overflow="fold")
    for row in table.rows[:MAX_ROWS]:
        shown.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = UNLIMITED_WIDTH
    console.print(table.title, style="bold")
    console.print(shown)
    if len(table.rows) > MAX_ROWS:
        console.print(
            f"{len(table.rows) - MAX_ROWS:,} more rows are in results.csv and the report."
        )
    for note in table.notes:
        console.print(note, style="dim")
