"""Text for a terminal, which would obey any control characters in a file's or a client's text."""

from collections.abc import Iterable, Sequence


def escaped(text: str, keep: str = "") -> str:
    """With each unprintable character, other than those to `keep`, written as Python would."""
    return "".join(c if c.isprintable() or c in keep else repr(c)[1:-1] for c in text)


def format_table(rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """The first `left` columns are aligned left, the others right."""
    cells = [[escaped(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if column < left else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB" if size >= 1e7 else f"{size / 1e6:.2g} MB"
