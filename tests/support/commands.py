"""Running `payops` in the test's own process, on a world's configuration."""

import tempfile
from pathlib import Path
from unittest.mock import patch

from click.testing import CliRunner

from console.cli.main import payops
from console.store.store import Store
from tests.support.processes import as_toml


def run(*arguments, **environment):
    return CliRunner().invoke(
        payops, list(map(str, arguments)), env=environment, catch_exceptions=False
    )


def run_in(world, *arguments, **changes):
    """On the world's clock. `changes` override its settings."""
    settings, gateway = world.runtime.settings, world.gateway.settings
    values = {
        "database_url": settings.database_url,
        "secret_key": settings.secret_key.get_secret_value(),
        "previous_secret_keys": [key.get_secret_value() for key in settings.previous_secret_keys],
    }
    account = gateway.model_dump(exclude_unset=True) | {"secret": gateway.secret.get_secret_value()}

    def on_its_clock(*given, **options):
        return Store(*given, **options | {"clock": world.clock})

    with tempfile.TemporaryDirectory() as folder, patch("console.runtime.Store", on_its_clock):
        config = Path(folder, "payops.toml")
        config.write_text(as_toml(values | changes, account))
        return run(*arguments, PAYOPS_CONFIG=str(config))


def succeeds(result):
    assert result.exit_code == 0, result.output
    return result.output


def fails(result):
    assert result.exit_code != 0, result.output
    return result.output
