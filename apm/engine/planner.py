"""Planning: reading a study's data sets, checking its methods, and listing its run groups."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

from apm.config.references import get_dotted_name
from apm.datasets.metadata import DatasetMetadata
from apm.datasets.sources import DownloadOptions, GeneratorSource
from apm.datasets.table import Table
from apm.engine.code_fingerprint import CodeFingerprint, CodeIndex, merge_fingerprints
from apm.engine.dataset_cache import DatasetReader, PreparedDataset
from apm.engine.dependencies import compute_imports_id, list_method_files
from apm.engine.method_selection import select_methods
from apm.engine.missing_packages import adopt_stored_runs, remove_methods
from apm.engine.plan import GroupRole, Member, MethodCode, Plan, PlannedGroup
from apm.engine.prediction_limit import apply_prediction_limit
from apm.engine.records import RunRecord, RunStatus
from apm.engine.run_group import RunGroup
from apm.engine.run_keys import GroupKey, compute_settings_key, index_metrics
from apm.engine.run_store import RunStore
from apm.engine.split_plan import plan_splits
from apm.engine.study_spec import Experiment, StudySpec
from apm.engine.workers.pool import WorkerPool
from apm.errors import UserError
from apm.evaluation.derived_specs import DerivedSpec, SearchSpec
from apm.evaluation.method_spec import FitInterface, MethodSpec
from apm.evaluation.metrics import list_basic_metrics
from apm.evaluation.samplers import GeneratorSampler, Sampler
from apm.utils.tasks import Task
from apm.utils.workspace import Workspace


class _CheckedMethod(NamedTuple):
    code: CodeFingerprint
    fit_interface: FitInterface | None
    failure: RunRecord | None
    is_module_missing: bool


class Planner:
    """`notify` receives a line about each data set or method that cannot run."""

    def __init__(
        self, spec: StudySpec, workspace: Workspace, pool: WorkerPool, notify: Callable[[str], None]
    ) -> None:
        self._spec = spec
        self._workspace = workspace
        self._pool = pool
        self._notify = notify
        self._store = RunStore(workspace.store_directory)
        self._code_index = CodeIndex(workspace.module_directory)
        self._methods: list[MethodSpec] = []  # each in its forms for the data sets' tasks
        self._checks: dict[str, _CheckedMethod] = {}  # by the methods' `repr`
        self._notices: list[str] = []

    def make_plan(
        self, options: DownloadOptions, core_count: int, tables: Mapping[str, Table]
    ) -> Plan:
        spec = self._spec
        reader = DatasetReader(self._workspace, options, self._report_left_out)
        with ThreadPoolExecutor(1) as executor:  # The worker starts while the data is read.
            checking = executor.submit(list, map(self._get_check, spec.methods))
            datasets_by_source = reader.prepare(spec.sources, core_count, tables)
            checking.result()
        datasets = [dataset for group in datasets_by_source.values() for dataset in group]
        for dataset in datasets:
            if isinstance(dataset.source, GeneratorSource):
                self._check_generator(dataset, dataset.source)

        selection = select_methods(spec, datasets, self._list_supported_tasks)
        self._notices += selection.notices
        self._methods = selection.list_forms()
        for method in self._methods:
            failure = self._get_check(method).failure
            if failure and spec.stops_on_invalid_method and not _lacks_required_package(method):
                raise UserError(_describe_invalid_method(method, failure))

        groups: list[PlannedGroup] = []
        for experiment in spec.experiments:
            experiment_datasets = [
                dataset
                for source in experiment.sources
                for dataset in datasets_by_source[repr(source)]
            ]
            _check_distinct_names(experiment_datasets)
            for dataset in experiment_datasets:
                methods = selection.get_forms(experiment.methods, dataset.task)
                groups.extend(self._plan_dataset(replace(experiment, methods=methods), dataset))
        self._notices += reader.notices
        groups, method_codes = self._resolve_invalid_methods(groups)
        apply_prediction_limit(groups, spec, self._code_index, self._notify)
        fit_interfaces = {
            method.title: fit_interface
            for method in self._methods
            if (fit_interface := self._checks[repr(method)].fit_interface)
        }
        return Plan(datasets, groups, fit_interfaces, method_codes, self._notices)

    def _get_check(self, method: MethodSpec) -> _CheckedMethod:
        if repr(method) not in self._checks:
            self._checks[repr(method)] = self._check_method(method)
        return self._checks[repr(method)]

    def _list_supported_tasks(self, method: MethodSpec) -> Sequence[Task]:
        """A method that cannot be built is planned for any task, so that its failure is shown."""
        fit_interface = self._get_check(method).fit_interface
        return fit_interface.tasks if fit_interface else list(Task)

    def _check_method(self, method: MethodSpec) -> _CheckedMethod:
        """Build the method once, to report now what would fail all of its runs."""
        references = method.list_references()
        code = self._code_index.compute_fingerprint(references)
        if _lacks_required_package(method):
            failure = RunRecord(RunStatus.ERROR, f"{method.required_package} is not installed.")
            return _CheckedMethod(code, None, failure, is_module_missing=True)
        result = self._pool.call(
            "apm.engine.runs.check_method", code, method, time_limit=self._spec.time_limit
        )
        for path in result.hidden_imports:
            self._store.record_hidden_import(compute_imports_id(method), path)
        if files := list_method_files(method, self._store):
            code = self._code_index.compute_fingerprint(references, files)
        return _CheckedMethod(code, result.value, result.failure, result.is_module_missing)

    def _resolve_invalid_methods(
        self, groups: list[PlannedGroup]
    ) -> tuple[list[PlannedGroup], dict[str, MethodCode]]:
        """Give a method whose package is missing its stored runs, or skip it if it is optional."""
        missing_methods = [
            method for method in self._methods if self._checks[repr(method)].is_module_missing
        ]
        stored_digests = adopt_stored_runs(groups, missing_methods, self._store)
        method_codes = {}
        # By name and digest. A method's forms for two tasks can have different code.
        local_codes: dict[str, dict[str, CodeFingerprint]] = defaultdict(dict)
        skipped_methods = []
        skip_causes = {}
        error_messages = []
        for method in self._methods:
            name = method.config_name
            code, _, failure, _ = self._checks[repr(method)]
            if digest := stored_digests.get(repr(method)):
                assert failure is not None
                method_codes[name] = MethodCode(digest, None)
                self._notices.append(
                    f"The method {name} cannot be imported here. Its stored runs are used, and "
                    f"were not checked against local code. {failure.error_message}"
                )
            elif failure is None:
                if not isinstance(method, SearchSpec):  # Its code is that of its trials.
                    local_codes[name][code.digest] = code
            elif _lacks_required_package(method):
                skipped_methods.append(method)
                skip_causes[name] = failure.error_message
            else:
                error_messages.append(_describe_invalid_method(method, failure))
        for name, codes in local_codes.items():
            first, *others = codes.values()
            code = merge_fingerprints([first, *others]) if others else first
            method_codes.setdefault(name, MethodCode(code.digest, code))
        for name, cause in skip_causes.items():
            extent = " where it has no stored run" if name in method_codes else ""
            self._notices.append(f"The method {name} is skipped{extent}. {cause}")
        self._notices = list(dict.fromkeys(self._notices))
        for message in [*self._notices, *dict.fromkeys(error_messages)]:
            self._notify(message)
        groups = remove_methods(groups, skipped_methods)
        names = {name for item in groups if item.is_main_result for name in item.method.names}
        if not names:
            raise UserError(
                f"config: no method of the study {self._spec.name!r} has its package installed."
            )
        if absent_names := set(self._spec.required_names) - names:
            raise UserError(f"config: the baseline {min(absent_names)} lacks its package.")
        return groups, method_codes

    def _report_left_out(self, dataset: PreparedDataset) -> None:
        self._notify(f"{dataset.name} is left out: {dataset.error}")

    def _check_generator(self, dataset: PreparedDataset, source: GeneratorSource) -> None:
        """Draw the first split, and set the data set's `metadata` or `error`."""
        code = self._code_index.compute_fingerprint(source.list_references())
        result = self._pool.call(
            "apm.engine.runs.measure_first_split",
            code,
            GeneratorSampler(source, self._spec.seed),
            time_limit=self._spec.time_limit,
        )
        if result.failure:
            dataset.error = UserError(result.failure.error_message)
            self._report_left_out(dataset)
            return
        row_count, feature_count, class_count = result.value
        dataset.metadata = DatasetMetadata(
            name=source.name,
            row_count=row_count,
            feature_count=feature_count,
            class_count=class_count,
            task=Task(source.task),
            credit=source.credit,
            doi=source.doi,
            licence=source.licence,
            note=source.note,
            file_hashes={get_dotted_name(source.generator): code.digest},
        )

    def _plan_dataset(
        self, experiment: Experiment, dataset: PreparedDataset
    ) -> Iterator[PlannedGroup]:
        split_plan = None
        if dataset.error is None:
            try:
                split_plan = plan_splits(experiment, dataset, self._spec.seed)
            except UserError as error:
                dataset.error = error
                self._report_left_out(dataset)
        make_planned = partial(
            PlannedGroup,
            dataset,
            variant=experiment.variant,
            train_fraction=experiment.train_fraction,
        )
        if split_plan is None:
            run_count = (experiment.splits.repeats or 1) * (experiment.splits.folds or 1)
            failure = RunRecord(RunStatus.UNREADABLE, dataset.public_error_message)
            for method in experiment.methods:
                yield make_planned(method, repetition_count=run_count, failure=failure)
            return
        if dataset.metadata and dataset.metadata.split_description is None:
            dataset.metadata = replace(dataset.metadata, split_description=split_plan.description)

        make_run_group = self._make_group_factory(dataset, split_plan.repetition_count)
        # By the method's names, the sampler's index, and whether they are validation runs.
        groups: dict[tuple[tuple[str, ...], int, bool], PlannedGroup] = {}

        def get_group(method: MethodSpec, sampler_index: int, role: GroupRole) -> PlannedGroup:
            identity = method.names, sampler_index, role is GroupRole.VALIDATION
            if identity not in groups:
                groups[identity] = make_planned(
                    method,
                    repetition_count=split_plan.repetition_count,
                    split_plan=split_plan,
                    group=make_run_group(method, split_plan.samplers[sampler_index], role),
                    failure=self._checks[repr(method)].failure,
                    role=role,
                )
            return groups[identity]

        reported_groups = [
            (get_group(method, sampler_index, GroupRole.REPORTED), sampler_index)
            for method in experiment.methods
            for sampler_index in range(len(split_plan.samplers))
        ]
        for planned, sampler_index in reported_groups:
            for method in planned.method.list_members():
                test = get_group(method, sampler_index, GroupRole.MEMBER)
                validation = None
                if isinstance(planned.method, DerivedSpec) and planned.method.uses_validation:
                    validation = get_group(method, sampler_index, GroupRole.VALIDATION)
                planned.members += [
                    Member(test, validation, index) for index in range(len(method.names))
                ]
        yield from groups.values()

    def _make_group_factory(
        self, dataset: PreparedDataset, repetition_count: int
    ) -> Callable[[MethodSpec, Sampler, GroupRole], RunGroup]:
        spec = self._spec
        task = dataset.task
        assert task is not None
        metrics = index_metrics([*list_basic_metrics(task), *spec.metrics[task]], self._code_index)
        source_references = dataset.source.list_references()
        source_code = self._code_index.compute_fingerprint(source_references)
        metrics_code = self._code_index.compute_fingerprint(
            metric.function for metric in spec.metrics[task] if metric.function
        )
        assigns_gpus = any(method.resources.gpus for method in self._methods)

        def make_run_group(method: MethodSpec, sampler: Sampler, role: GroupRole) -> RunGroup:
            fold_count = spec.validation_fold_count if role is GroupRole.VALIDATION else 0
            settings_key = compute_settings_key(
                sampler, source_code if source_references else None, method, fold_count
            )
            method_code = self._checks[repr(method)].code
            resources = method.resources
            if assigns_gpus and resources.gpus is None:  # It must not take another run's GPU.
                resources = resources.model_copy(update={"gpus": 0})
            return RunGroup(
                key=str(GroupKey(settings_key, method_code.digest, method_code.project_digest)),
                sampler=sampler,
                table_path=dataset.table_path,
                method=method,
                code=merge_fingerprints([method_code, source_code, metrics_code]),
                repetition_count=repetition_count,
                metrics=metrics,
                time_limit=spec.time_limit and spec.time_limit * max(fold_count, 1),
                records_diagnostics=spec.records_diagnostics,
                fold_count=fold_count,
                resources=resources,
            )

        return make_run_group


def _lacks_required_package(method: MethodSpec) -> bool:
    return method.required_package is not None and find_spec(method.required_package) is None


def _describe_invalid_method(method: MethodSpec, failure: RunRecord) -> str:
    return f"The method {method.config_name} cannot be made. {failure.error_message}"


def _check_distinct_names(datasets: Iterable[PreparedDataset]) -> None:
    for name, count in Counter(dataset.name for dataset in datasets).items():
        if count > 1:
            raise UserError(f"Two data sets of the study are called {name!r}.")
