"""What most commands start with."""

import gc
import getpass

import click

from console.config import load_settings
from console.domain.actors import Actor, Via
from console.operations.restore import hold_after_any_loss
from console.runtime import Runtime, open_runtime


def runtime() -> Runtime:
    opened = hold_after_any_loss(open_runtime(load_settings()))
    click.get_current_context().call_on_close(opened.store.close)
    return opened


def operator() -> Actor:
    """Whoever can run a command can read the secret key, so roles do not apply; the audit does."""
    return Actor(getpass.getuser(), via=Via.COMMAND)


def collect_garbage_less_often() -> None:
    """At its usual pace, the collector spends a tenth of the time walking a batch's live rows."""
    gc.set_threshold(50_000)
