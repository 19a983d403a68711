"""Helpers for the host's side of a kernel."""
