"""payops audit"""

import click

from console.audit.chain import Head
from console.audit.verify import parse_head, verify
from console.cli.context import runtime


@click.group("audit")
def command() -> None:
    """The record of human actions."""


def _head(_context: click.Context, _option: click.Parameter, text: str | None) -> Head | None:
    if text is None:
        return None
    if head := parse_head(text):
        return head
    raise click.BadParameter("write it as it was printed: a number, a colon and 64 hex digits.")


@command.command("verify")
@click.option(
    "--head",
    "earlier",
    metavar="SEQ:LINK",
    callback=_head,
    help="A head from an earlier run or period report. Without one, a cut tail cannot be seen.",
)
def verify_chain(earlier: Head | None) -> None:
    """Check the audit chain, and print its head. Exits 1 if it is broken."""
    found = verify(runtime().store, earlier)
    if found.break_count:
        click.echo(f"The audit chain is BROKEN. Breaks: {found.break_count}.")
        for sentence in found.first_breaks:
            click.echo(f"  {sentence}")
    else:
        click.echo(f"The audit chain is whole. Entries: {found.entries}.")
    click.echo(f"Head: {found.head}")
    if found.break_count:
        raise SystemExit(1)
