"""Writing a study's result files from its stored runs."""

from pathlib import Path

import pandas as pd

from apm.datasets.metadata import DatasetMetadata
from apm.engine.failure_table import LEFT_OUT_STATUS, make_failure_table
from apm.engine.member_tables import make_member_table, make_trial_table
from apm.engine.plan import Plan
from apm.engine.record_collection import PlanRecords
from apm.engine.records import RunStatus
from apm.engine.run_store import RunStore
from apm.engine.score_table import make_prior_table, make_score_table
from apm.engine.workers.pool import WorkerPool
from apm.errors import UserError
from apm.io.result_tables import write_csv
from apm.studies.provenance import collect_provenance, remove_local_paths
from apm.studies.results import make_prediction_frame
from apm.studies.results_index import ENSEMBLES_FILE, TRIALS_FILE
from apm.studies.score_files import write_scores_csv
from apm.studies.study import Study
from apm.utils.messages import format_count, replace_control_characters, truncate_message

_LEARNING_CURVES_FILE = "learning_curves.csv"
_MAX_PRINTED_FAILURES = 10


class ResultWriter:
    """Collects the scores when it is created, and writes files to `directory`."""

    def __init__(
        self,
        study: Study,
        plan: Plan,
        records: PlanRecords,
        store: RunStore,
        pool: WorkerPool,
        directory: Path,
    ) -> None:
        self._study = study
        self._plan = plan
        self._records = records
        self._store = store
        self._pool = pool
        self._directory = directory
        self._all_runs = make_score_table(records, pool)
        self.failures = make_failure_table(records, self._all_runs)
        readable_runs = self._all_runs[self._all_runs["status"] != RunStatus.UNREADABLE]
        if readable_runs.empty:
            raise UserError(self.failures["cause"].iloc[0])
        self._curve_scores = readable_runs.astype({"train_rows": int, "test_rows": int})
        self.scores = self._curve_scores.query("train_fraction == 1").reset_index(drop=True)
        self._trials = make_trial_table(study.spec, records, plan.tasks)
        self.metadata = self._select_metadata()
        self._provenance = collect_provenance(
            study.select_recorded_config(), self.metadata, plan.method_codes
        )

    def write_scores(self) -> None:
        """Write `COMMON_FILES`, and those of the study's searches, ensembles and fractions."""
        directory = self._directory
        main_runs = self._all_runs.query("train_fraction == 1")
        write_scores_csv(self._study, self._plan.tasks, main_runs, directory / "scores.csv")
        if len(main_runs) < len(self._all_runs):
            write_scores_csv(
                self._study, self._plan.tasks, self._all_runs, directory / _LEARNING_CURVES_FILE
            )
        write_csv(self.failures, directory / "failures.csv")
        self._provenance.write(directory / "run.json")
        tables = {TRIALS_FILE: self._trials, ENSEMBLES_FILE: make_member_table(self._records)}
        for name, table in tables.items():
            if not table.empty:
                write_csv(table, directory / name)

    def write_report(self) -> str | None:
        """Write the study's tables, figures and page. Return its summary, if it has one."""
        from apm.studies.report_context import ReportContext  # It imports Matplotlib.

        prior_scores = self.scores[:0]
        if self._study.compares_with_prior:
            prior_scores = make_prior_table(self._plan.groups, self._pool)
        context = ReportContext(
            study=self._study,
            scores=self.scores,
            prior_scores=prior_scores,
            failures=self.failures,
            metadata=self.metadata,
            provenance=self._provenance,
            output_directory=self._directory,
            table_paths={
                dataset.name: dataset.table_path
                for dataset in reversed(self._plan.datasets)
                if dataset.table_path and not dataset.error
            },
            class_names={dataset.name: dataset.classes for dataset in self._plan.datasets},
            fit_interfaces=self._plan.fit_interfaces,
            trials=self._trials,
            curve_scores=self._curve_scores,
            notices=self._plan.notices,
            read_predictions=self._read_predictions,
        )
        return self._study.write_report(context)

    def get_error_message(self) -> str | None:
        """Return why the study as a whole has failed, if it has."""
        has_successful_run = (self.scores["status"] == RunStatus.OK).any()
        if self.failures.empty or (has_successful_run and not self._study.must_complete):
            return None
        return f"{self._study.name} is incomplete. {self.failures['cause'].iloc[0]}"

    def format_failures(self) -> str | None:
        failures = self.failures
        if failures.empty:
            return None
        is_unreadable = failures["status"] == RunStatus.UNREADABLE
        method_names = failures["method"].mask(is_unreadable, "every method")
        lines = []
        for (method, status, cause), rows in failures.groupby(
            [method_names, "status", "cause"], sort=False
        ):
            names = rows["dataset"].unique()
            datasets = names[0] if len(names) == 1 else format_count(len(names), "data set")
            line = f"  {method} on {datasets} ({status}): {truncate_message(cause)}"
            lines.append(replace_control_characters(line))
        if len(lines) > _MAX_PRINTED_FAILURES:
            omitted_count = len(lines) - _MAX_PRINTED_FAILURES
            lines = [*lines[:_MAX_PRINTED_FAILURES], f"  and {omitted_count:,} more"]
        run_count = failures.loc[failures["status"] != LEFT_OUT_STATUS, "runs"].sum()
        heading = f"{format_count(run_count, 'run')} failed. failures.csv lists them:"
        return "\n".join([heading, *lines])

    def _read_predictions(self, dataset: str, method: str) -> pd.DataFrame:
        frames = [
            make_prediction_frame(
                self._store.read_predictions(record),
                planned.method.names.index(method),
                planned.dataset.classes,
                repetition,
            )
            for planned, records in self._records.items()
            if planned.is_main_result
            and planned.dataset.name == dataset
            and method in planned.method.names
            for repetition, record in enumerate(records)
            if record.payload_location
        ]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    def _select_metadata(self) -> dict[str, DatasetMetadata]:
        # Of several variants of a data set, the first describes it.
        metadata = {
            dataset.name: dataset.metadata
            for dataset in reversed(self._plan.datasets)
            if dataset.metadata and not dataset.error
        }
        return {
            name: remove_local_paths(metadata[name])
            for name in self.scores["dataset"].unique()
            if name in metadata
        }
