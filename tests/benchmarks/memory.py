"""Exporting and importing: ten times the rows must not take much more memory."""

import contextlib
import io
import os
import resource
import time
import uuid

from console.cli.main import payops
from tests.benchmarks import installation
from tests.benchmarks.children import child, receive
from tests.benchmarks.console_site import console_on
from tests.benchmarks.results import Row, at_most

_FLAT = 1.5
_IMPORTED, _IMPORT_S = 100_000, 60


def exporting(bench):
    count, log_file = bench.operations, bench.scratch / "web.log"
    _, few = _measured(_export, bench.small, count // 10, log_file)
    seconds, many = _measured(_export, bench.large, count, log_file)
    yield _flat("exporting", count, many, few)
    yield Row("… its time", "", f"{seconds:.0f} s")


def importing(bench):
    count = bench.scaled(_IMPORTED)
    config = installation.write_config(bench.scratch, bench.writable, installation.UNUSED_GATEWAY)
    _, few = _measured(_import, config, _spreadsheet(bench, count // 10))
    before = installation.count_operations(bench.writable)
    seconds, many = _measured(_import, config, _spreadsheet(bench, count))
    assert installation.count_operations(bench.writable) == before + count
    work = f"`payops import`, {count:,} rows"
    yield Row(work, f"< {_IMPORT_S} s", f"{seconds:.0f} s", "", seconds < _IMPORT_S)
    yield _flat("importing", count, many, few)


def _flat(doing, count, many, few):
    work, figure = f"Memory, {doing} {count:,} rows", f"{many:.0f} MiB against {few:.0f} MiB"
    return at_most(_FLAT, work, f"that for {count // 10:,}", figure, many / few)


def _measured(work, *arguments):
    """Seconds, and the peak of resident memory in MiB."""
    with child(_measure, work, *arguments) as pipe:
        return receive(pipe)


def _measure(pipe, work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    unit = 2**20 if os.uname().sysname == "Darwin" else 2**10
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
    pipe.send((time.perf_counter() - began, peak))


def _export(database, count, log_file):
    with console_on(database, log_file) as (visitor, _):
        lines = sum(c.count(b"\n") for c in visitor.chunks("/export/operations.csv?tab=all"))
    assert lines == count + 1, lines


def _import(config, file):
    os.environ["PAYOPS_CONFIG"] = str(config)
    options = ["--gateway", "main", "--key-id", installation.KEY_ID]
    with contextlib.redirect_stdout(io.StringIO()):
        payops.main(["import", str(file), *options], standalone_mode=False)


def _spreadsheet(bench, count):
    file, sent_at = bench.scratch / f"{count}.csv", time.strftime("%FT00:00:00Z", time.gmtime())
    with file.open("w") as rows:
        rows.write("external_id,kind,amount,first_sent_at,customer_ref,customer_name,trace_id\n")
        for number in range(count):
            rows.write(
                f"wdr_{uuid.uuid4()},withdrawal,{number % 900 + 1}.50,{sent_at},"
                f"u-{number},Cliente Exemplo {number},{uuid.uuid4().hex}\n"
            )
    return file
