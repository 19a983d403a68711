"""`python -m tegula` is the command `tegula`."""

from _tegula_commands import tegula

if __name__ == "__main__":
    tegula()
