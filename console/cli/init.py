"""`payops init`: a configuration file to start from."""

import os
import secrets

import click

from console.config import config_path

_TEMPLATE = """\
# PayOps Console. This file holds secrets: keep it out of version control.
# Any value can come from the environment instead, as in PAYOPS_GATEWAYS__MAIN__SECRET.
# Relative paths start at this file's folder. docs/configuration.md lists every setting.

# For several machines: "postgresql+psycopg://USER:PASSWORD@HOST/NAME"
database_url = "sqlite:///payops.db"

# Encrypts personal data. Keep a copy apart from your backups: none opens without it.
secret_key = "{secret_key}"

# Where people reach the console, and how many proxies of yours stand in front of it.
# public_url = "https://payops.example"
# trusted_proxies = 1

# Finance and admin users need a one-time code as well as their password.
require_mfa = true

# One table for each gateway account. `payops sandbox` prints one for a simulated gateway,
# and `payops gateway check main` tests one without moving money.
# [gateways.main]
# profile = "dracma"  # "token", or the path of a profile file
# base_url = "https://api.gateway.example/v1"
# key_id = "key_live_..."
# secret = "..."
# mode = "observe"  # only reads; remove this line to let it send
"""


@click.command("init")
def command() -> None:
    """Write payops.toml, with a fresh secret key."""
    path = config_path()
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(_TEMPLATE.format(secret_key=secrets.token_urlsafe(32)))
    except FileExistsError:
        raise click.ClickException(f"{path} exists already, and was left as it is.") from None
    except OSError as error:
        raise click.ClickException(f"Cannot write {path}: {error.strerror}.") from None
    click.echo(f"Wrote {path}. Add your gateway to it, then run `payops db upgrade`.")
