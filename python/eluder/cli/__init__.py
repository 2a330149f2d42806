"""The `eluder` command."""

from __future__ import annotations

import sys

from eluder._support.extras import MissingExtraError, needs_extra
from eluder._support.text import printable


def main() -> None:
    """Run the command line. A user's mistake gives one line and a non-zero exit."""
    # Names may have letters that the terminal's encoding lacks.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with needs_extra("demo" if "demo" in sys.argv[1:2] else "cli", "This command"):
            from eluder.cli.commands import UsageError, app
        try:
            status = app(sys.argv[1:] or ["--help"], prog_name="eluder", standalone_mode=False)
        except UsageError as error:
            print(f"eluder: {printable(error.format_message())} See --help.", file=sys.stderr)
            status = 2
        sys.exit(status)
    except KeyboardInterrupt:
        sys.exit(130)
    except (MissingExtraError, MemoryError, OSError, TypeError, ValueError) as error:
        sys.exit(f"eluder: {printable(str(error)) or 'not enough memory'}")
