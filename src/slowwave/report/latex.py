"""Tables for a paper."""

from slowwave.report.tables import TextTable

ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        # Braced, since at the start of a row these would be read as arguments of the \\ before.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "\n": " ",
        "\r": " ",
    }
)


def escape(text: str) -> str:
    r"""
    >>> print(escape(r"50% of \input{x}"))
    50\% of \textbackslash{}input\{x\}
    """
    return text.translate(ESCAPES)


def to_latex(table: TextTable) -> str:
    """A `table` environment that needs no package."""

    def line(row: list[str]) -> str:
        return " & ".join(map(escape, row)) + r" \\"

    columns = ("l" * table.text_columns).ljust(len(table.header), "r")
    caption = escape(" ".join([f"{table.title}.", *table.notes]))
    lines = [
        *(r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"),
        *(rf"\begin{{tabular}}{{{columns}}}", r"\hline", line(table.header), r"\hline"),
        *map(line, table.rows),
        *(r"\hline", r"\end{tabular}", r"\end{table}", ""),
    ]
    return "\n".join(lines)
