from contextlib import ExitStack

import pytest

from apm.errors import UserError
from apm.utils.workspace import Workspace


def test_lock_excludes_other_workspace(tmp_path):
    with Workspace(tmp_path) as first, Workspace(tmp_path) as second:
        first.lock()
        with pytest.raises(UserError, match="Another run is working in"):
            second.lock()


def test_closing_releases_lock(tmp_path):
    for _ in range(2):
        with Workspace(tmp_path) as workspace:
            workspace.lock()


def test_closing_exits_resources(tmp_path):
    events = []
    with Workspace(tmp_path) as workspace:
        workspace.register(ExitStack()).callback(events.append, "exited")
        assert events == []
    assert events == ["exited"]
