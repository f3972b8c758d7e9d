"""Reading a finished study from Python."""

from os import PathLike
from pathlib import Path

import pandas as pd

from apm.engine.records import RunId, RunRecord, RunStatus
from apm.engine.run_store import RunPredictions, RunStore
from apm.errors import UserError
from apm.evaluation.derived_specs import get_trial_name
from apm.io.result_tables import read_csv
from apm.studies.results_index import (
    ENSEMBLES_FILE,
    INDEX_FILE,
    TRIALS_FILE,
    ResultsIndex,
)
from apm.utils.messages import suggest_name
from apm.utils.regression_scores import QUANTILE_LEVELS
from apm.utils.tasks import Task


class StudyResults:
    """A finished study.

    Attributes
    ----------
    scores : DataFrame
        A row for each data set, method and repetition, as in `scores.csv`.
    failures : DataFrame
        A row for each data set, method and cause, as in `failures.csv`.
    trials : DataFrame or None
        A row for each trial of a search on each split, as in `trials.csv`.
    ensembles : DataFrame or None
        A row for each member of an ensemble on each split, as in `ensembles.csv`.
    """

    def __init__(self, directory: Path) -> None:
        if not ((directory / INDEX_FILE).exists() and (directory / "scores.csv").exists()):
            raise UserError(f"{directory} holds no finished study.")
        self._index = ResultsIndex.read(directory)
        self._store = RunStore((directory / self._index.store_path).resolve())
        self.scores = read_csv(directory / "scores.csv")
        self.failures = read_csv(directory / "failures.csv")
        self.trials, self.ensembles = (
            read_csv(directory / name) if name in self._index.files else None
            for name in (TRIALS_FILE, ENSEMBLES_FILE)
        )

    def predictions(
        self, dataset: str, method: str, *, trial: int | None = None, validation: bool = False
    ) -> pd.DataFrame:
        """Return a row for each test row of each run that finished.

        The columns are `repetition`; `row`, counted from 0 among the rows that were read; its true
        `label`; and `p_CLASS` for each class. A generator's true probabilities are `true_CLASS`.
        For regression, `target` and `prediction` replace those, and a method with quantiles has
        `q_0.05`, `q_0.1`, ..., `q_0.95`. Of a search, these are the selected trials' predictions,
        unless `trial` names one. With `validation`, they are the out-of-fold predictions of the
        training rows.
        """
        for column, name in (("dataset", dataset), ("method", method)):
            valid_names = self.scores[column].unique().tolist()
            if name not in valid_names:
                raise UserError(
                    f"The study has no {column} {name!r}. {suggest_name(name, valid_names)}"
                )
        names_by_repetition = self._list_finished_runs(dataset, method, trial)
        if not names_by_repetition:
            subject = method if trial is None else get_trial_name(method, trial)
            raise UserError(f"No run of {subject} on {dataset} finished. See `failures`.")
        groups = {
            name: group
            for group in self._index.groups
            if group.dataset == dataset and group.is_validation == validation
            for name in group.methods
            if name in names_by_repetition.values()
        }
        if not groups:
            raise UserError(
                f"{method} has no validation predictions. Only trials and the members of an "
                "ensemble that fits weights have them."
            )
        records = self._store.read_records({group.key for group in groups.values()})
        frames = []
        for repetition, name in names_by_repetition.items():
            group = groups[name]
            record = records.get(RunId(group.key, repetition))
            if record or not validation:  # A validation run can fail alone.
                predictions = self._read_predictions(record, dataset)
                output_index = group.methods.index(name)
                frames.append(
                    make_prediction_frame(predictions, output_index, group.classes, repetition)
                )
        if not frames:
            raise UserError(f"No validation run of {method} on {dataset} finished. See `failures`.")
        return pd.concat(frames, ignore_index=True)

    def _list_finished_runs(self, dataset: str, method: str, trial: int | None) -> dict[int, str]:
        """Return, by repetition, the name under which the index lists the run."""

        def select_finished(table: pd.DataFrame) -> pd.DataFrame:
            matches = table[["dataset", "method", "status"]] == [dataset, method, RunStatus.OK]
            return table[matches.all(axis="columns")]

        if self.trials is None or method not in self.trials["method"].to_numpy():
            if trial is not None:
                raise UserError(f"{method} has no `search`, and so no trial {trial}.")
            return dict.fromkeys(select_finished(self.scores)["repetition"], method)
        trials = select_finished(self.trials)
        trials = trials[trials["selected"] if trial is None else trials["trial"] == trial]
        return {row.repetition: get_trial_name(method, row.trial) for row in trials.itertuples()}

    def _read_predictions(self, record: RunRecord | None, dataset: str) -> RunPredictions:
        if record is None:
            raise UserError(
                f"The study's runs in {self._store.root} are missing or damaged. Run it again."
            )
        payload = self._store.read_payload(record)
        if payload is None:
            raise UserError(
                f"The predictions on {dataset} were not kept. Raise the study's `predictions_mb`, "
                "and run it again."
            )
        return RunPredictions.unpack(payload)


def read_study(folder: str | PathLike[str]) -> StudyResults:
    """Open a study's results directory, such as `results/mine`, for its scores and predictions.

    Parameters
    ----------
    folder : str or path

    Returns
    -------
    StudyResults

    Examples
    --------
    >>> from apm import read_study
    >>> study = read_study("results/mine")  # doctest: +SKIP
    >>> study.scores.groupby("method")["log_loss"].mean()  # doctest: +SKIP
    >>> study.predictions("iris", "market")  # doctest: +SKIP
    """
    return StudyResults(Path(folder))


def make_prediction_frame(
    predictions: RunPredictions, output_index: int, classes: list[str] | None, repetition: int
) -> pd.DataFrame:
    """Return one run's part of `StudyResults.predictions`."""
    output = predictions.outputs[output_index]
    columns = {"repetition": repetition, "row": predictions.row_indices}
    if predictions.task is Task.REGRESSION:
        names = ["prediction", *(f"q_{level:g}" for level in QUANTILE_LEVELS)]
        columns["target"] = predictions.y
        return pd.DataFrame(columns | dict(zip(names, output.T, strict=False)))
    classes = predictions.name_classes(classes)
    columns["label"] = pd.Categorical.from_codes(predictions.y, classes)
    for prefix, values in (("p", output), ("true", predictions.true_probabilities)):
        if values is not None:
            columns |= {f"{prefix}_{name}": values[:, index] for index, name in enumerate(classes)}
    return pd.DataFrame(columns)
