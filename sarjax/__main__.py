"""`python -m sarjax` is the `sarjax` command."""

import sys

from sarjax.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
