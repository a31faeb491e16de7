"""`payops sandbox`: a simulated gateway alone."""

import os
import signal
import threading
from contextlib import suppress

import click

from console.sandbox import PROFILES, create_sandbox
from console.sandbox.server import SandboxServer

_BANNER = """\
The {sandbox.profile} sandbox listens on {server.base_url}
Its controls are under {server.origin}/_sandbox/
It moves no real money and forgets everything when it stops. For your settings:

[gateways.main]
profile = "{sandbox.profile}"
base_url = "{server.base_url}"
key_id = "{sandbox.key_id}"
secret = "{sandbox.secret}"
"""


@click.command("sandbox")
@click.option("--profile", type=click.Choice(list(PROFILES)), default="dracma", show_default=True)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8090,
    show_default=True,
    help="0 takes any free port.",
)
@click.option("--webhook-url", help="A loopback address to tell when an object changes.")
def command(profile: str, port: int, webhook_url: str | None) -> None:
    """Run a simulated gateway on loopback, to integrate against."""
    # The same credentials at every start, so that settings outlive a restart.
    key_id = PROFILES[profile].key_id_prefix + "sandbox"
    sandbox = create_sandbox(profile, key_id=key_id, secret="sandbox-secret-moves-no-real-money")
    try:
        server = SandboxServer(sandbox, port, webhook_url).start()
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--webhook-url") from None
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise click.ClickException(f"Port {port}: {reason}. Choose another with --port.") from None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), server:
        click.echo(_BANNER.format(sandbox=sandbox, server=server))
        threading.Event().wait()
