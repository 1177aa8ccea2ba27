"""`foldwise predict`."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

from cyclopts import Parameter

from foldwise.cli.arguments import AsJson, Data, ModelPath, Overwrite
from foldwise.cli.terminal import err, notify, print_findings, print_json
from foldwise.options import ReadOptions
from foldwise.tables.sources.location import describe


def predict(
    run: ModelPath,
    data: Data,
    /,
    *,
    out: Annotated[
        str,
        Parameter(help="The file or database to write; CSV on standard output by default.", allow_leading_hyphen=True),
    ] = "-",
    out_table: Annotated[str | None, Parameter(help="The table to write, if --out is a database.")] = None,
    explain: Annotated[bool, Parameter(negative=(), help="Add the columns that most moved each prediction.")] = False,
    threshold: Annotated[str | None, Parameter(help="Another cut-off on the positive label's probability.")] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    options: Annotated[ReadOptions | None, Parameter(name="*")] = None,
) -> None:
    """Apply a model to new rows."""
    from foldwise.serve.files import open_model
    from foldwise.serve.stream import Stream
    from foldwise.serve.threshold import with_threshold

    stream = Stream(with_threshold(open_model(run), threshold), data, options or ReadOptions(), explain)
    if as_json and out == "-" and out_table is None:
        _print_records(stream.frames(as_written=False))
    else:
        stream.write(out, overwrite, out_table)
    findings = stream.findings
    print_findings(findings, err)
    if out != "-" and as_json:
        print_json({"rows": stream.rows, "out": describe(out), "findings": findings})
    elif out != "-":
        table = "" if out_table is None else f"the table {out_table!r} of "
        notify(f"Wrote {stream.rows:,} prediction{'' if stream.rows == 1 else 's'} to {table}{describe(out)}.")


def _print_records(frames: Iterator[Any]) -> None:
    """One JSON list, with a line for each row."""
    opening = "["
    for frame in frames:
        for line in frame.write_ndjson().split("\n")[:-1]:
            print(opening, json.dumps(json.loads(line)), sep="\n", end="")  # as ASCII, whatever the terminal's encoding
            opening = ","
    print("\n]")
