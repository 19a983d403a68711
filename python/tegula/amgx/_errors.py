"""Errors, their codes, and the warning that carries a configuration's notes."""

import enum
import warnings
from collections.abc import Sequence

from ..errors import Error


class AMGXError(Error):
    """A configuration, a mode or a set-up is refused, or an object is used that has not been created."""


class ConfigurationWarning(UserWarning):
    """Some of a configuration is ignored or substituted. The text has a line for each key."""


class RC(enum.IntEnum):
    """AmgX's return codes."""

    OK = 0
    BAD_PARAMETERS = 1
    UNKNOWN = 2
    NOT_SUPPORTED_TARGET = 3
    NOT_SUPPORTED_BLOCKSIZE = 4
    CUDA_FAILURE = 5
    THRUST_FAILURE = 6
    NO_MEMORY = 7
    IO_ERROR = 8
    BAD_MODE = 9
    CORE = 10
    PLUGIN = 11
    BAD_CONFIGURATION = 12
    NOT_IMPLEMENTED = 13
    LICENSE_NOT_FOUND = 14
    INTERNAL = 15


def get_error_string(err_code: int) -> str:
    """A code's name, in words."""
    try:
        return RC(err_code).name.lower().replace("_", " ")
    except ValueError:
        return f"unknown error code {err_code}"


def check_error(err_code: int) -> None:
    """Raises `AMGXError` unless the code is `RC.OK`."""
    if err_code != RC.OK:
        raise AMGXError(get_error_string(err_code))


def report(notes: Sequence[str]) -> None:
    """Warns of all the notes at once, at the user's call. That must be two calls above this one's caller."""
    if notes:
        text = "\n  ".join(["the AmgX configuration is not followed to the letter:", *notes])
        warnings.warn(text, ConfigurationWarning, stacklevel=4)
