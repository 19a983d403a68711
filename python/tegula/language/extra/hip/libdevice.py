"""Another name for `tegula.language.extra.libdevice`."""

from tegula.language.extra.libdevice import *
