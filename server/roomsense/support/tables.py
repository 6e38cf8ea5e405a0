"""Plain-text tables."""

from collections.abc import Iterable, Sequence


def format_table(rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """The first `left` columns are aligned left, the others right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if column < left else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )
