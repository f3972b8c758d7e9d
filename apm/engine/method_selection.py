"""Which of a study's methods run on the data sets of each task, and in which form."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from apm.engine.dataset_cache import PreparedDataset
from apm.engine.study_spec import StudySpec, add_members
from apm.errors import UserError
from apm.evaluation.derived_specs import EnsembleSpec
from apm.evaluation.method_spec import MethodSpec
from apm.utils.tasks import Task

type _TaskLister = Callable[[MethodSpec], Sequence[Task]]


@dataclass(frozen=True)
class MethodSelection:
    # By task, and by the `repr` of each listed method that supports it.
    forms: dict[Task, dict[str, MethodSpec]]
    notices: list[str]

    def get_forms(self, methods: list[MethodSpec], task: Task | None) -> list[MethodSpec]:
        """`task` is None for an unreadable data set, on which all of `methods` fail."""
        if task is None:
            return methods
        return [form for method in methods if (form := self.forms[task].get(repr(method)))]

    def list_forms(self) -> list[MethodSpec]:
        """Return the distinct forms for all tasks, and then their members."""
        return add_members(form for forms in self.forms.values() for form in forms.values())


def select_methods(
    spec: StudySpec, datasets: Sequence[PreparedDataset], list_tasks: _TaskLister
) -> MethodSelection:
    """Raise a `UserError` if a method supports no data set. `list_tasks` takes a resolved form."""
    example_names = {dataset.task: dataset.name for dataset in reversed(datasets)}
    tasks = [task for task in Task if task in example_names]
    for task in tasks:
        if task not in spec.metrics:
            raise UserError(
                f"The study {spec.name!r} does not support {task}, which is the task of the data "
                f"set {example_names[task]!r}. Use a study of your own, under `studies`."
            )

    forms: dict[Task, dict[str, MethodSpec]] = {}
    unsupported_tasks: dict[str, set[Task]] = {}  # by the methods' `config_name`
    methods = [method for experiment in spec.experiments for method in experiment.methods]

    def find_form(method: MethodSpec, task: Task) -> MethodSpec | None:
        form = method.resolve_task(task)
        if isinstance(form, EnsembleSpec):
            sources = [source for source in form.sources if find_form(source, task)]
            form = replace(form, sources=sources)
            is_supported = bool(sources) and task in list_tasks(form)
        else:
            is_supported = all(task in list_tasks(member) for member in form.list_fitted())
        if is_supported:
            return form
        unsupported_tasks.setdefault(method.config_name, set()).add(task)
        return None

    for task in tasks:
        found = {repr(method): find_form(method, task) for method in methods}
        forms[task] = {key: form for key, form in found.items() if form}

    notices = []
    for name, skipped_tasks in unsupported_tasks.items():
        if skipped_tasks.issuperset(tasks) and None not in example_names:
            raise UserError(
                f"The method {name} does not support {_join_tasks(tasks)}, and so can run on no "
                f"data set of the study, such as {example_names[tasks[0]]!r}."
            )
        notices.append(
            f"The method {name} does not support {_join_tasks(skipped_tasks)}, and is left out on "
            "those data sets."
        )
    return MethodSelection(forms, notices)


def _join_tasks(tasks: Iterable[Task]) -> str:
    return " or ".join(sorted(tasks))
