"""`apm predict`: apply a stored model to a file, one chunk at a time."""

from argparse import Namespace
from collections.abc import Iterator

from apm.cli.messages import print_notices
from apm.cli.model_loading import open_model_file
from apm.cli.predictors import Predictor, make_predictor
from apm.errors import UserError
from apm.estimators.base import TableEstimator
from apm.io.prediction_writer import PredictionChunk, check_destination, write_predictions
from apm.io.record_reader import RecordReader
from apm.io.table_model import TableModel
from apm.utils.messages import format_count, format_error
from apm.utils.paths import list_files


def run_command(options: Namespace) -> None:
    check_destination(options.out, [options.model, *list_files(options.file)])
    model = _load_model(options)
    predictor = make_predictor(model, options)
    reader = RecordReader(
        options.file,
        model.schema_,
        model.make_parser(str(options.file)),
        header=options.header,
        worksheet=options.worksheet,
        encoding=options.encoding,
    )
    write_predictions(_predict_chunks(predictor, reader), options.out)
    print_notices(*reader.list_notes(), *predictor.list_notices())
    print(f"Wrote predictions for {format_count(reader.row_count, 'row')} to {options.out}.")


def _load_model(options: Namespace) -> TableModel:
    model = open_model_file(options.model, options.trusted).model
    if not isinstance(model, TableModel):
        raise UserError(
            f"{options.model} was stored from Python, so it does not say how to read a file. "
            "Use apm.load, or make a model with `apm fit`."
        )
    for name in ("decimal", "dates", "timezone", "allow_out_of_range"):
        setattr(model, name, getattr(options, name))
    if isinstance(model.estimator, TableEstimator):
        model.estimator.set_params(n_jobs=options.cores or -1)
    return model


def _predict_chunks(predictor: Predictor, reader: RecordReader) -> Iterator[PredictionChunk]:
    for features, other_columns in reader:
        try:
            outputs = predictor.predict_chunk(features)
        except Exception as error:
            raise UserError(f"The model failed on these rows. {format_error(error)}") from error
        yield PredictionChunk(other_columns, outputs)
