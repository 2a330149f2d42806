"""What the user says about how a file was written."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    """The options that every reader of a file takes. None means that nothing was said.

    Attributes:
        encoding: Any of Python's names for one. By default it is UTF-8.
        separator: The character between cells, or "tab", a backslash and t, or "space".
        decimal_comma: Whether numbers are written as 1.234,5, or else as 1,234.5.
        header: Whether the first row of a matrix holds names.
    """

    encoding: str | None = None
    separator: str | None = None
    decimal_comma: bool | None = None
    header: bool | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            wanted = "a name such as cp1252 or utf-16"
            raise ValueError(f"--encoding must be {wanted}, got {self.encoding!r}") from None
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            wanted = "one character, 'tab' or 'space'"
            raise ValueError(f"--separator must be {wanted}, got {self.separator!r}")

    @property
    def delimiter(self) -> str | None:
        """The separator as a character."""
        return {"tab": "\t", r"\t": "\t", "space": " "}.get(self.separator or "", self.separator)
