"""Planning for methods that cannot be imported here, such as those that a co-author ran."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from apm.engine.plan import PlannedGroup
from apm.engine.run_keys import GroupKey
from apm.engine.run_store import RunStore
from apm.evaluation.method_spec import MethodSpec


def adopt_stored_runs(
    groups: Sequence[PlannedGroup], methods: Collection[MethodSpec], store: RunStore
) -> dict[str, str]:
    """Point the groups of `methods` at stored runs with the same settings, whatever their packages.

    The method's modules in the working directory must be those of the runs, unless there are none:
    an edit that breaks an import must not bring back the results from before it. All of a method's
    groups get the code of its latest such run. Return that code's digest by the method's `repr`.
    """
    if not methods:
        return {}
    stored_keys: dict[str, list[tuple[int, GroupKey]]] = defaultdict(list)  # with timestamps
    for run_id, record, _ in store.iter_all_lines():
        if record.is_ok:
            key = GroupKey.parse(run_id.group_key)
            stored_keys[key.settings_key].append((record.timestamp_ns, key))
    groups_by_method = defaultdict(list)
    for planned in groups:
        if planned.group:
            local_key = GroupKey.parse(planned.group.key)
            groups_by_method[repr(planned.method)].append((planned, planned.group, local_key))

    digests = {}
    for method_repr in map(repr, methods):
        candidates = [
            (timestamp_ns, key)
            for _, _, local_key in groups_by_method[method_repr]
            for timestamp_ns, key in stored_keys[local_key.settings_key]
            if local_key.project_digest in ("", key.project_digest)
        ]
        if candidates:
            _, latest_key = max(candidates)
            digests[method_repr] = latest_key.code_digest
            for planned, group, local_key in groups_by_method[method_repr]:
                key = latest_key._replace(settings_key=local_key.settings_key)
                planned.group = replace(group, key=str(key))
    return digests


def remove_methods(
    groups: list[PlannedGroup], methods: Collection[MethodSpec]
) -> list[PlannedGroup]:
    """Remove `methods`, also as members, and each search or ensemble that has no other member."""
    removed_names = {method.names for method in methods}

    def is_removed(method: MethodSpec) -> bool:
        return all(member.names in removed_names for member in method.list_fitted())

    for planned in groups:
        planned.members = [item for item in planned.members if not is_removed(item.test.method)]
    return [planned for planned in groups if not is_removed(planned.method)]
