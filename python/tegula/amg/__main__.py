"""`python -m tegula.amg` is the command `tegula-amg`."""

import sys

from ._command import main

if __name__ == "__main__":
    sys.exit(main())
