"""Kinds of damage: every function `break_*(history)` in a module of this package."""

import importlib
import pkgutil

FAULTS = [
    fault
    for module in pkgutil.iter_modules(__path__)
    for name, fault in vars(importlib.import_module(f"{__name__}.{module.name}")).items()
    if name.startswith("break_")
]
