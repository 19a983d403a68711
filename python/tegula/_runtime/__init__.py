"""Launching kernels: specialising, compiling and tuning them."""
