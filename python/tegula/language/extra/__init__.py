"""What Triton keeps apart for each GPU vendor. Here there is one libdevice, which runs on every device."""

from tegula.language.extra import cuda, hip, libdevice

__all__ = ["cuda", "hip", "libdevice"]
