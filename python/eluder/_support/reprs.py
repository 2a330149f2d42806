"""Objects print as the call that made them."""

import reprlib
from collections.abc import Iterable, Mapping


def as_call(name: str, arguments: Iterable[object], settings: Mapping[str, object]) -> str:
    """Return the text of a call, with long values cut short."""
    brief = reprlib.Repr()
    brief.maxother = 120
    parts = ["..." if argument is ... else brief.repr(argument) for argument in arguments]
    parts += [f"{key}={'...' if v is ... else brief.repr(v)}" for key, v in settings.items()]
    return f"{name}({', '.join(parts)})"
