"""The rule that tells categories, free text and identifiers apart."""

import pytest

from apm.preprocessing.column_types import infer_string_type


@pytest.mark.parametrize(
    ("name", "template", "distinct_count", "value_count", "expected"),
    [
        ("note", "seen on day {}", 10, 10, "category"),
        ("note", "seen on day {}", 900, 1000, "free text"),
        ("job", "clerk grade {}", 100, 1000, "free text"),
        ("district", "North {}", 100, 5000, "category"),
        ("review", "很好吃{}", 1000, 1000, "free text"),
        ("airport", "A{}", 400, 1000, "category"),
        ("ticket", "T{}", 700, 1000, "free text"),
        ("ticket_id", "T{}", 700, 1000, "identifier"),
        ("ticket", "T{}", 950, 1000, "identifier"),
    ],
)
def test_string_type(name, template, distinct_count, value_count, expected):
    values = list(map(template.format, range(distinct_count)))
    assert infer_string_type(name, values, value_count) == expected
