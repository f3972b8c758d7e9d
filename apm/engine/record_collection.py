"""Collecting a record for each of a plan's runs: from the store, or derived from other runs."""

from collections.abc import Mapping
from dataclasses import replace

from apm.engine.derived_runs import MemberRuns, find_total_failure, select_best_trial
from apm.engine.plan import Plan, PlannedGroup
from apm.engine.records import RunId, RunRecord, RunResult, RunStatus
from apm.engine.rescoring import call_scoring_function, score_missing_metrics
from apm.engine.run_group import RunGroup
from apm.engine.run_store import RunStore
from apm.engine.study_spec import StudySpec
from apm.engine.workers.pool import WorkerPool
from apm.errors import UserError
from apm.evaluation.derived_specs import EnsembleSpec, SearchSpec
from apm.utils.hashing import hash_json
from apm.utils.threads import map_in_threads

type PlanRecords = dict[PlannedGroup, list[RunRecord]]  # a record for each repetition


class RecordCollector:
    def __init__(self, spec: StudySpec, plan: Plan, store: RunStore, pool: WorkerPool) -> None:
        self._spec = spec
        self._plan = plan
        self._store = store
        self._pool = pool

    def collect(self, core_count: int) -> PlanRecords:
        """Return the records in the plan's order. Ensembles that are not stored run now."""
        groups = self._plan.groups
        stored = self._store.read_records({group.key for group in self._plan.run_groups})
        records: PlanRecords = {}
        for planned in groups:
            if planned.is_fitted or planned.failure:
                records[planned] = self._select_stored(planned, stored)
                self._add_missing_metrics(planned, records[planned])
        for planned in groups:
            if isinstance(planned.method, SearchSpec) and planned not in records:
                records[planned] = self._select_trials(planned, records)
        ensembles = [
            planned
            for planned in groups
            if isinstance(planned.method, EnsembleSpec) and planned not in records
        ]
        records |= self._run_ensembles(ensembles, records, stored, core_count)
        for planned in ensembles:
            self._add_missing_metrics(planned, records[planned])
        return {planned: records[planned] for planned in groups}

    def _select_stored(
        self, planned: PlannedGroup, stored: Mapping[RunId, RunRecord]
    ) -> list[RunRecord]:
        group = planned.group
        selected = []
        for repetition in range(planned.repetition_count):
            record = stored.get(RunId(group.key, repetition)) if group else None
            # A method that cannot run here keeps any finished run, even one that lacks a metric.
            if planned.failure and not (planned.is_fitted and record and record.is_ok):
                record = planned.failure
            if record is None:
                raise UserError(
                    f"A run of {planned.method.title} is missing from {self._store.root}. "
                    "Run again."
                )
            selected.append(record)
        return selected

    def _select_trials(self, planned: PlannedGroup, records: PlanRecords) -> list[RunRecord]:
        group = _get_run_group(planned)
        metric_key = group.get_metric_key(self._spec.validation_metrics[planned.task].name)
        return [
            select_best_trial(group, list_member_runs(planned, records, repetition), metric_key)
            for repetition in range(planned.repetition_count)
        ]

    def _run_ensembles(
        self,
        ensembles: list[PlannedGroup],
        records: PlanRecords,
        stored: Mapping[RunId, RunRecord],
        core_count: int,
    ) -> PlanRecords:
        runs = [
            (planned, RunId(_get_run_group(planned).key, repetition))
            for planned in ensembles
            for repetition in range(planned.repetition_count)
        ]

        def get_result(run: tuple[PlannedGroup, RunId]) -> RunResult:
            planned, run_id = run
            members = list_member_runs(planned, records, run_id.repetition)
            return self._run_ensemble(_get_run_group(planned), run_id, members, stored.get(run_id))

        ensemble_records: PlanRecords = {planned: [] for planned in ensembles}
        with self._store.open_writer() as writer:
            results = map_in_threads(get_result, runs, core_count)
            for (planned, run_id), (record, payload, _) in zip(runs, results, strict=True):
                if payload:
                    record = writer.add(run_id, record, payload)
                ensemble_records[planned].append(record)
        return ensemble_records

    def _run_ensemble(
        self, group: RunGroup, run_id: RunId, members: list[MemberRuns], stored: RunRecord | None
    ) -> RunResult:
        """The result has a payload only if it is new."""
        digest = hash_json(
            [[run.is_ok and run.timestamp_ns for run in member.records] for member in members]
        )
        if stored and stored.members_digest == digest:
            return RunResult(stored)
        members = list(map(_fail_without_predictions, members))
        if failure := find_total_failure(members, "member"):
            return RunResult(failure)
        call = self._pool.call(
            "apm.engine.derived_runs.execute_ensemble_run",
            group.code,
            *(group, run_id.repetition, members, self._store),
            time_limit=group.time_limit,
        )
        if call.failure:
            return RunResult(call.failure)
        return call.value._replace(record=replace(call.value.record, members_digest=digest))

    def _add_missing_metrics(self, planned: PlannedGroup, records: list[RunRecord]) -> None:
        """Score stored predictions on the metrics that they lack, and store those scores."""
        group = planned.group
        if group is None:
            return
        repetitions = [
            repetition
            for repetition, record in enumerate(records)
            if record.payload_location
            and any(group.metrics.keys() - output.scores.values.keys() for output in record.outputs)
        ]
        if not repetitions:
            return
        incomplete_records = [records[repetition] for repetition in repetitions]
        arguments = incomplete_records, self._store, planned.dataset.classes
        rescored = call_scoring_function(self._pool, score_missing_metrics, group, *arguments)
        with self._store.open_writer() as writer:
            for repetition, record in zip(repetitions, rescored, strict=True):
                records[repetition] = record
                writer.add(RunId(group.key, repetition), record)


def list_member_runs(
    planned: PlannedGroup, records: PlanRecords, repetition: int
) -> list[MemberRuns]:
    return [
        MemberRuns(
            records[member.test][repetition],
            records[member.validation][repetition] if member.validation else None,
            member.output_index,
        )
        for member in planned.members
    ]


def _fail_without_predictions(member: MemberRuns) -> MemberRuns:
    """A merged run can lack them, and be of a method that cannot be fitted again here."""
    if member.failure or all(record.payload_location for record in member.records):
        return member
    return member._replace(test=RunRecord(RunStatus.ERROR, "Its predictions were not kept."))


def _get_run_group(planned: PlannedGroup) -> RunGroup:
    assert planned.group is not None
    return planned.group
