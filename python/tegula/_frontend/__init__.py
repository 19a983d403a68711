"""From the source of a Python function to tile IR."""
