"""The `eluder` command."""

from __future__ import annotations

import sys

from eluder._extras import MissingExtraError, needs_extra


def main() -> None:
    """Run the command line. A user's mistake gives one line and a non-zero exit."""
    try:
        with needs_extra("demo" if "demo" in sys.argv[1:2] else "cli", "This command"):
            from eluder.cli.commands import app
        app(prog_name="eluder")
    except (MissingExtraError, OSError, ValueError) as error:
        sys.exit(f"eluder: {error}")
