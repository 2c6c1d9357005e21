"""The families of the outcome. Each module here that defines one is found by itself."""

import importlib
import pkgutil

from skbayes.model.families.family import FAMILIES, Family, Parameter, Parameters, get_family

__all__ = ["FAMILIES", "Family", "Parameter", "Parameters", "get_family"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
