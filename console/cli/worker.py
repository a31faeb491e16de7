"""`payops worker`: a worker alone."""

import click

from console.cli.lifetime import StopSignal, logged_runtime
from console.operations.restore import hold_after_any_loss
from console.worker.worker import worker_in_background


@click.command("worker")
def command() -> None:
    """Send and follow operations. Any number may run."""
    runtime = hold_after_any_loss(logged_runtime())
    stop = StopSignal()
    with worker_in_background(runtime) as thread:
        click.echo(f"Working for: {', '.join(runtime.gateways) or 'no gateway'}")
        stop.wait(thread)
