"""ATen's ops in terms of Tegula's. Importing this registers those of every module in it."""

import importlib
import pkgutil

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
