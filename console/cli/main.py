"""The payops command."""

import importlib
import pkgutil
from typing import Any

import click

import console.cli
from console.config import ConfigError
from console.domain.refusals import Refused
from console.domain.text import InvalidInput
from console.store.keyring import WrongKey
from console.store.schema import SchemaMismatch
from console.store.store import StoreUnavailable


class _Payops(click.Group):
    """Imports only the subcommand that is asked for, and turns known errors into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(console.cli.__path__)
        names = sorted(module.name.removesuffix("_") for module in modules)
        return [name for name in names if self.get_command(ctx, name)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in pkgutil.iter_modules(console.cli.__path__):
            if module.name.removesuffix("_") == cmd_name:
                found = importlib.import_module(f"console.cli.{module.name}")
                return getattr(found, "command", None)
        return None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ConfigError, SchemaMismatch, WrongKey, InvalidInput) as error:
            raise click.ClickException(str(error)) from error
        except Refused as refused:
            raise click.ClickException(str(refused.refusal.message)) from refused
        except StoreUnavailable as error:
            raise click.ClickException(f"The database is unavailable: {error}") from error


@click.group(cls=_Payops)
@click.version_option(package_name="payops-console")
def payops() -> None:
    """Find stuck payments, understand them, and resolve them safely."""
