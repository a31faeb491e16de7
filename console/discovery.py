"""Pages, commands and chores join in by being a module of their package."""

import importlib
import pkgutil
from types import ModuleType
from typing import Any


def modules_of(package: str) -> list[ModuleType]:
    path = importlib.import_module(package).__path__
    return [
        importlib.import_module(f"{package}.{module.name}") for module in pkgutil.iter_modules(path)
    ]


def members_named(name: str, package: str) -> list[Any]:
    return [getattr(module, name) for module in modules_of(package) if hasattr(module, name)]
