import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from apm.report.curves import find_pareto_front


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, unique=True))
def test_pareto_front_matches_oracle(points):
    def is_dominated(point):
        return any(other != point and np.less_equal(other, point).all() for other in points)

    front = find_pareto_front(*np.array(points).T)
    assert [points[index] for index in front] == sorted(
        point for point in points if not is_dominated(point)
    )
