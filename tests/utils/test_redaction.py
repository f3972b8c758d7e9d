import pytest

from apm.utils.redaction import redact_settings, redact_urls


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Tried https://ann:p@ss@host/a?sig=1&b=2 (403)", "Tried https://host/a (403)"),
        ("with url: /api/task/2?api_key=abc (Caused", "with url: /api/task/2 (Caused"),
        ("'https://host/a?opaque'", "'https://host/a'"),
        (
            "Did you mean 'a/b'? Ask ann@example.invalid",
            "Did you mean 'a/b'? Ask ann@example.invalid",
        ),
    ],
)
def test_redact_urls(text, expected):
    assert redact_urls(text) == expected


def test_redact_settings():
    settings = {"params": [{"api_key": "abc", "pad_token": "x", "url": "http://h/a?k=1", "n": 1}]}
    expected = {"params": [{"api_key": "REDACTED", "pad_token": "x", "url": "http://h/a", "n": 1}]}
    assert redact_settings(settings) == expected
