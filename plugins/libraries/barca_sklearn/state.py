"""What a step can leave behind in scikit-learn. It draws from numpy's generator, and joblib's pools show as threads."""

from typing import Any

import sklearn
from sklearn.base import BaseEstimator

from barca_core.plugin.state import UNKNOWN, LibraryState, pickled_content


class SklearnState(LibraryState):
    """Vouches for scikit-learn, but not for the parts that draw with another library or switch something on."""

    vouched = True
    stateful_names = frozenset(
        (
            "experimental",
            "from_cv_results",
            "from_estimator",
            "from_predictions",
            "parallel_backend",
            "plot",
            "plot_tree",
        )
    )

    def settings(self) -> object:
        return sklearn.get_config()

    def content(self, value: Any) -> object:
        return pickled_content(value) if isinstance(value, BaseEstimator) else UNKNOWN


STATE = SklearnState()
