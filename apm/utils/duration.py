"""A span of time, on both of the clocks that a run records."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Duration:
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0  # NaN in a run that release 0.2 stored

    def __add__(self, other: Duration) -> Duration:
        return Duration(
            self.cpu_seconds + other.cpu_seconds, self.wall_seconds + other.wall_seconds
        )
