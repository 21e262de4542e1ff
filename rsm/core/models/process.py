"""The request for a Gaussian process, which a study can hold without loading any estimator."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GaussianProcess:
    """A model for `rsm.fit`: a smooth surface of any shape, with nothing to tune.

    It finds how much noise there is, if any, and shrinks idle factors away.

    Examples
    --------
    >>> import numpy as np, rsm
    >>> x = np.linspace(0, 6, 15)
    >>> fit = rsm.fit({"x": x, "y": np.sin(x)}, "y", GaussianProcess(), factors=["x"])
    >>> fit.predict({"x": 2.0})["mean"].round(3).item()
    0.909
    """
