"""`python -m barca` is the `barca` command."""

from barca_core.cli.main import main

if __name__ == "__main__":
    main()
