"""python -m tests.mutations: remove each safety rule in turn, and see that a test notices."""

import os
from concurrent.futures import ThreadPoolExecutor

import click

from tests.mutations.mutation import MUTATIONS
from tests.mutations.trial import CAUGHT, PASSED, run_tests, snapshot

_SIMULATOR = "tests/simulator/test_simulator.py::test_the_promises_hold"


@click.command(context_settings={"show_default": True})
@click.argument("words", nargs=-1)
@click.option("--jobs", type=click.IntRange(min=1), default=os.cpu_count() or 1)
@click.option("--simulator", is_flag=True, help="Ask only the simulator's fixed seeds. Slow.")
def main(words, jobs, simulator):
    """Remove each rule, or those whose topic or name has one of WORDS, from a copy of the tree."""
    chosen = [
        mutation
        for mutation in MUTATIONS
        if not words or any(w.lower() in f"{mutation.topic} {mutation.rule}".lower() for w in words)
    ]
    if not chosen:
        raise click.UsageError("No rule has any of these words.")
    tests = [_SIMULATOR if simulator else mutation.test for mutation in chosen]
    with snapshot() as tree, ThreadPoolExecutor(jobs) as pool:
        try:
            _check_unmutated(pool, jobs, tree, chosen, sorted(set(tests)))
            trials = pool.map(lambda test, each: run_tests(tree, [test], each), tests, chosen)
            caught = _print_table(chosen, tests, trials)
        finally:
            pool.shutdown(cancel_futures=True)
    click.echo(f"\nCaught {caught} of {len(chosen)}.")
    # The simulator is not meant to reach every rule: it has no pages, for one.
    if caught < len(chosen) and not simulator:
        raise SystemExit(1)


def _check_unmutated(pool, jobs, tree, mutations, tests):
    try:
        for mutation in mutations:
            mutation.source_in(tree)
    except LookupError as error:
        raise click.ClickException(str(error)) from None
    shares = [tests[job::jobs] for job in range(min(jobs, len(tests)))]
    for trial in pool.map(lambda share: run_tests(tree, share), shares):
        if trial.outcome != PASSED:
            raise click.ClickException(f"The tests fail with no rule removed:\n{trial.output}")


def _print_table(mutations, tests, trials):
    """Returns how many were caught."""
    width, caught = max(len(mutation.rule) for mutation in mutations), 0
    for mutation, test, trial in zip(mutations, tests, trials, strict=True):
        caught += trial.outcome == CAUGHT
        verdict = {CAUGHT: CAUGHT, PASSED: "SURVIVED"}.get(trial.outcome, trial.outcome.upper())
        click.echo(f"{mutation.topic:<10} {mutation.rule:<{width}}  {verdict:<9} {test}")
        if trial.outcome not in (CAUGHT, PASSED):
            click.echo(trial.output, err=True)
    return caught


if __name__ == "__main__":
    main()
