"""`python -m tests.benchmarks`. docs/performance.md has the method."""

import os
import tempfile
from pathlib import Path

import click

from tests.benchmarks import budget, crowd, memory, pages, results, sends
from tests.benchmarks.bench import Bench

PARTS = {
    "pages": pages.beside_peers,
    "outage": pages.in_an_outage,
    "assets": pages.assets,
    "export": memory.exporting,
    "sends": sends.instant_gateway,
    "slow-sends": sends.slow_gateway,
    "budget": budget.under_a_limit,
    "crowd": crowd.while_draining,
    "import": memory.importing,  # last: it leaves look-ups due, which a worker would make
}
FOLDER = Path(__file__).parents[2] / ".bench"


@click.command()
@click.option("--only", type=click.Choice(PARTS), multiple=True, help="Run these parts alone.")
@click.option(
    "--scale",
    type=click.FloatRange(0.001, 1),
    default=1.0,
    help="A share of the rows and the load. The goals are for 1.",
)
def main(only, scale):
    """Measure the console beside its peers, and print a Markdown table."""
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / ".gitignore").write_text("*\n")
    click.echo(results.HEAD)
    with tempfile.TemporaryDirectory(dir=FOLDER, prefix="run-") as scratch:
        os.environ["XDG_STATE_HOME"] = scratch  # for the witnesses, here and in every child
        bench = Bench(scale, FOLDER, Path(scratch))
        for part in (part for name, part in PARTS.items() if name in (only or PARTS)):
            for row in part(bench):
                click.echo(results.line(row))
    click.echo(f"\nScale {scale:g}, on {results.hardware()}.")


if __name__ == "__main__":
    main()
