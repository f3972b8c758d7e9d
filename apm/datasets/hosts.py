"""Skipping a download host that has stopped responding."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

_MAX_CONSECUTIVE_FAILURES = 3


class SkippedRequestError(OSError):
    """It is not one of `requests`' errors, so no library retries it."""


class HostMonitor:
    """Counts each host's consecutive connection failures. If `is_offline`, it allows no request."""

    def __init__(self, is_offline: bool = False) -> None:
        self._is_offline = is_offline
        self._failure_counts: Counter[tuple[str | None, int | None]] = Counter()

    @contextmanager
    def track_request(self, url: str) -> Iterator[None]:
        import requests

        parts = urlsplit(url)
        host = parts.hostname, parts.port
        if self._is_offline:
            raise SkippedRequestError("a dry run downloads nothing")
        if self._failure_counts[host] >= _MAX_CONSECUTIVE_FAILURES:
            raise SkippedRequestError(
                f"skipped, since {_MAX_CONSECUTIVE_FAILURES} requests to its host have failed"
            )
        try:
            yield
        except requests.ConnectionError, requests.Timeout:
            self._failure_counts[host] += 1
            raise
        del self._failure_counts[host]
