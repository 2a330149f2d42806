"""`python -m eluder` is the `eluder` command."""

from eluder.cli import main

if __name__ == "__main__":
    main()
