"""Time apm and its peers, and print Markdown tables. Use an otherwise idle machine.

The extra `peers` installs the peers. One that is not installed is shown as missing.
"""

import argparse
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits

from apm.studies.provenance import describe_hardware
from benchmarks.data import BenchmarkContext

BENCHMARK_NAMES = [
    "fit",
    "regression_forest",
    "duplicates",
    "predict",
    "prices",
    "scaling",
    "estimators",
    "voting",
    "reading",
    "large",
    "start",
    "million",
    "studies",
    "ensembles",
    "isolation",
    "paper",
    "verdicts",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"any of {', '.join(BENCHMARK_NAMES)}; all by default"
    )
    parser.add_argument("--configfile", type=Path, help="as for the workflow, to name a mirror")
    parser.add_argument(
        "--keep", type=Path, help="an empty directory in which to keep the paper's run"
    )
    parser.add_argument(
        "--tables",
        type=Path,
        help="a directory of Parquet tables whose last column is a numeric target",
    )
    options = parser.parse_args()
    if unknown_names := set(options.parts) - set(BENCHMARK_NAMES):
        parser.error(f"unknown part {unknown_names.pop()!r}")
    context = BenchmarkContext(options.configfile, options.keep, options.tables)
    print(describe_hardware())
    for name in options.parts or BENCHMARK_NAMES:
        module = import_module(f"benchmarks.{name}")
        with threadpool_limits(1):
            module.run(context)


if __name__ == "__main__":
    main()
