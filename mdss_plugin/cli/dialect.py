"""What the flags say about how a file was saved."""

from dataclasses import dataclass

NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class Dialect:
    encoding: str = "utf-8"
    decimal: str = "."
    skip_rows: int = 0
    separator: str | None = None  # None: found from the text
    header: bool | None = None  # None: found from the first row
    missing_marks: tuple[str, ...] = ()
