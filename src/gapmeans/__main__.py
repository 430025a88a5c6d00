"""`python -m gapmeans`."""

from gapmeans.cli import main

if __name__ == "__main__":
    main()
