"""The commands and their options."""

import argparse
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import apm

_FORMATS = "CSV, TSV, Excel, Parquet, Feather, JSON Lines, Stata or ARFF"
_RUN_DESCRIPTION = """\
Run the workflow in the current directory, on all cores unless told otherwise.

targets:
  (none)     the whole paper
  offline    all of the paper that needs no download
  compare    the markets beside their rivals
  ablation   what each reconstructed setting changes
  verify     compare finished runs with ours
  NAME       a study of your own, under `studies` in your config

Other options go to Snakemake, after the target:
  apm run offline --cores 2
  apm run mine --configfile my.yaml
  apm run --dry-run
  apm run --profile slurm"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {message}. See `{self.prog} --help`.\n")


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    if arguments[:1] == ["run"] and not {"-h", "--help"} & set(arguments):
        return argparse.Namespace(command="run", snakemake=arguments[1:])
    parser = _Parser(prog="apm", description=apm.__doc__)
    parser.add_argument("--version", action="version", version=f"apm {apm.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    _add_evaluate_options(
        commands.add_parser(
            "evaluate",
            help="compare methods on your own table",
            usage="%(prog)s FILE --target COLUMN --out DIR [options]",
            description="Find out whether a market beats a random forest on your own table, in "
            "classification or regression.",
        )
    )
    _add_fit_options(
        commands.add_parser(
            "fit",
            help="fit a model on your table, and store it",
            usage="%(prog)s FILE --target COLUMN --out MODEL [options]",
            description="Fit one method on all rows of a table, for `apm predict` or `apm.load`.",
        )
    )
    _add_predict_options(
        commands.add_parser(
            "predict",
            help="apply a stored model to new rows",
            usage="%(prog)s MODEL FILE --out FILE [options]",
            description="Write each row's class and probabilities or, for regression, its "
            "prediction and interval. The file is read as in fitting.",
        )
    )
    _add_model_options(
        commands.add_parser(
            "info",
            help="describe a stored model",
            description="Show a model's columns, training size, validation score and contents.",
        )
    )
    commands.add_parser(
        "run",
        help="run a study, or reproduce the paper, in the current directory",
        usage="%(prog)s [TARGET] [Snakemake options]",
        description=_RUN_DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    _add_merge_options(
        commands.add_parser(
            "merge",
            help="add a co-author's finished runs to yours",
            description="Copy the runs in other results directories to the current directory's "
            "store. `apm run` then fits only what neither of you has.",
        )
    )
    prune = commands.add_parser(
        "prune",
        help="drop the stored runs that no study uses",
        description="Drop the runs and tables that no directory under results/ shows. The runs of "
        "an interrupted study are kept.",
    )
    prune.add_argument("--dry-run", action="store_true", help="only say how many")
    config = commands.add_parser("config", help="write out the default config, for editing")
    config.add_argument(
        "file", nargs="?", type=Path, metavar="FILE", help="a new file (default: print it)"
    )
    return parser.parse_args(arguments or ["--help"])


def _add_evaluate_options(parser: argparse.ArgumentParser) -> None:
    _add_table_options(parser, "DIR", "the directory for the results")
    add = parser.add_argument_group("splitting").add_argument
    add(
        "--split",
        choices=["stratified", "random", "grouped", "time"],
        help="default: time with --time, grouped with --group, else stratified",
    )
    add("--group", metavar="COLUMN", help="keep rows with equal values on one side of a split")
    add("--time", metavar="COLUMN", help="train on earlier rows and test on later ones")
    _add_copies_option(add)
    add("--test-file", type=Path, metavar="FILE", help="a fixed test set, in place of splits")
    _add_range_option(add)
    add(
        "--test-fraction",
        type=float,
        metavar="F",
        help="the fraction of rows, or of groups, that test (default: 0.2)",
    )
    add(
        "--repetitions",
        type=_make_integer_parser(2),
        metavar="N",
        help="how many splits (default: 10, and fewer above 50,000 rows)",
    )

    add = parser.add_argument_group("running").add_argument
    add(
        "--methods",
        nargs="+",
        action="extend",
        metavar="METHOD",
        help="names from `apm config`, or import paths such as sklearn.naive_bayes.GaussianNB; "
        "the baseline, forest, always runs",
    )
    add(
        "--positive-class",
        metavar="CLASS",
        help="of two classes, the one whose precision and recall are shown (default: the rarer)",
    )
    _add_execution_options(add)


def _add_fit_options(parser: argparse.ArgumentParser) -> None:
    _add_table_options(parser, "MODEL", "the file for the model, such as churn.apm")
    add = parser.add_argument_group("fitting").add_argument
    add(
        "--method",
        default="auto-market",
        help="a name from `apm config`, or an import path (default: %(default)s)",
    )
    add("--group", metavar="COLUMN", help="not learnt from; it keeps rows together in validation")
    add("--time", metavar="COLUMN", help="not learnt from, as in `apm evaluate`")
    _add_copies_option(add)
    _add_execution_options(add)


def _add_predict_options(parser: argparse.ArgumentParser) -> None:
    _add_model_options(parser)
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help=_FORMATS)
    add("--out", required=True, type=Path, metavar="FILE", help="a .csv, .tsv or .parquet file")
    add("--cores", type=_make_integer_parser(1), metavar="N", help="default: all")

    add = parser.add_argument_group("classification").add_argument
    add("--positive-class", metavar="CLASS", help="the class to which --threshold applies")
    add(
        "--threshold",
        type=_parse_probability,
        metavar="P",
        help="predict the positive class from this probability up (default: 0.5)",
    )
    parser.add_argument_group("regression").add_argument(
        "--interval",
        type=_parse_coverage,
        metavar="P",
        help="the probability that the target is between lower and upper (default: 0.9)",
    )

    add = parser.add_argument_group("reading").add_argument
    _add_file_options(add)
    _add_range_option(add)


def _add_merge_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("directories", nargs="+", type=Path, metavar="DIR", help="a study's results directory")
    add(
        "--into",
        type=Path,
        metavar="DIR",
        help="the `output_directory` of `run_study`, instead of the current directory",
    )


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="what `apm fit` stored")
    add("--trusted", action="store_true", help="open a model that holds a pickle, which runs code")


def _add_table_options(parser: argparse.ArgumentParser, out_metavar: str, out_help: str) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help=_FORMATS)
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add(
        "--task",
        choices=["classification", "regression"],
        help="whether the target holds classes or quantities (default: inferred from it)",
    )
    add("--out", required=True, type=Path, metavar=out_metavar, help=out_help)

    column_list: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "COLUMN"}
    add = parser.add_argument_group("reading").add_argument
    add(
        "--ignore",
        **column_list,
        help="columns not to learn from, such as any that are unknown when you predict",
    )
    add(
        "--keep",
        **column_list,
        help="columns to learn from although they look like identifiers, or are --time or --weight",
    )
    add(
        "--type",
        nargs="+",
        action="extend",
        metavar="COLUMN=TYPE",
        type=lambda text: text.rpartition("=")[::2],
        help="a column's type: number, date, time, duration, category or text",
    )
    add("--weight", metavar="COLUMN", help="the rows' weights, in fitting and in all scores")
    _add_file_options(add)


def _add_file_options(add: Callable[..., Any]) -> None:
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',': how to read 1,234")
    add("--dates", choices=["day-first", "month-first"], help="how to read 01/02/2024")
    add("--timezone", metavar="NAME", help="of times without a UTC offset, such as Europe/Oslo")
    add("--header", type=_parse_header, metavar="ROW", help="the header's row, from 1; or none")
    add("--sheet", dest="worksheet", metavar="NAME", help="the sheet of a workbook")
    add("--encoding", metavar="NAME", help="of a text file, such as cp1251")


def _add_range_option(add: Callable[..., Any]) -> None:
    add(
        "--allow-out-of-range",
        action="store_true",
        help="proceed although a column is mostly outside its training range",
    )


def _add_copies_option(add: Callable[..., Any]) -> None:
    add(
        "--copies",
        choices=["together", "ordinary"],
        help="keep duplicate rows on one side of each split (default), or treat all rows as "
        "independent",
    )


def _add_execution_options(add: Callable[..., Any]) -> None:
    add("--cores", type=_make_integer_parser(1), metavar="N", help="default: all")
    add("--seed", type=int, metavar="N", help="seeds all that is random")
    add("--configfile", type=Path, metavar="FILE", help="changes to the defaults of `apm config`")


def _parse_header(text: str) -> int | str:
    return int(text) if text.isdecimal() else text.lower()


def _parse_probability(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a number from 0 to 1; got {text}")


def _parse_coverage(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be above 0 and below 1, such as 0.9; got {text}")


def _make_integer_parser(minimum: int) -> Callable[[str], int]:
    def parse_integer(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}; got {text}")
        return int(text)

    parse_integer.__name__ = "integer"  # argparse names the type so in its errors.
    return parse_integer
