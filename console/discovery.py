"""Pages, commands and chores join in by being a module of their package, at any depth."""

import importlib
import pkgutil
from types import ModuleType
from typing import Any


def modules_of(package: str) -> list[ModuleType]:
    path = importlib.import_module(package).__path__
    found = pkgutil.walk_packages(path, f"{package}.")
    return [importlib.import_module(module.name) for module in found]


def members_named(name: str, package: str) -> list[Any]:
    return [getattr(module, name) for module in modules_of(package) if hasattr(module, name)]
