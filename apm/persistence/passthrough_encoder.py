"""The encoder of a baseline that release 0.1 fitted."""

from typing import Any, ClassVar

import numpy as np


class PassthroughEncoder:
    """Replaces `TableEncoder` for a model that was fitted on numbers not rounded to float32."""

    unseen_: ClassVar[dict[int, Any]] = {}

    def encode(self, X: Any) -> np.ndarray:
        return np.asarray(X)
