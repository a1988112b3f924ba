"""`python -m prodsys` is the command."""

from prodsys.cli import main

if __name__ == "__main__":
    main()
