"""The base class of all estimators and encoders, and the rollback of a failed `fit`."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from sklearn.base import BaseEstimator

FORMAT_KEY = "_apm_pickle_format"
PICKLE_FORMAT = 3


class Estimator(BaseEstimator):
    """An estimator with versioned pickles, so that no kernel reads arrays of another format."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), FORMAT_KEY: PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        pickle_format = state.pop(FORMAT_KEY, None)
        if pickle_format != PICKLE_FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was pickled by another release, in format "
                f"{pickle_format!r}; expected {PICKLE_FORMAT}. Try apm.load(path, trusted=True)."
            )
        super().__setstate__(state)


def rollback_on_error[Method: Callable[..., Any]](fit: Method) -> Method:
    """Decorate `fit` to restore the estimator's attributes if it raises or is interrupted."""

    @wraps(fit)
    def fit_with_rollback(self: Any, *args: Any, **kwargs: Any) -> Any:
        previous_state = vars(self).copy()
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = previous_state
            raise

    return cast(Method, fit_with_rollback)
