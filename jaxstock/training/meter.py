"""What training and scoring cost, apart from compilation."""

import contextlib
import dataclasses
import statistics
import time
from collections.abc import Iterator


@dataclasses.dataclass
class Meter:
    seconds: list[float] = dataclasses.field(default_factory=list)
    device_bytes: int | None = None  # the compiled program's arguments, results and scratch space

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds.append(time.perf_counter() - start)

    def median(self, per: float = 1) -> float | None:
        return statistics.median(self.seconds) / per if self.seconds else None
