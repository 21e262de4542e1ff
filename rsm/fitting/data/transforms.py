"""Transforms of the response. Each is increasing, so a maximum stays a maximum."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from rsm.core.arrays import Floats
from rsm.core.errors import RSMError, is_number, require_number, unknown
from rsm.fitting.data.families import LinkTransform

MAX_POWER = 10
_SHIFTED_LOG = re.compile(r"log(10)?\(y([-+][^()]+)\)")


@dataclass(frozen=True)
class PowerTransform:
    """``y ** power``; the natural logarithm if the power is 0, and negated if it is below 0."""

    power: float

    def forward(self, y: Floats) -> Floats:
        """From original units to the fitted scale."""
        if self.power <= 0:
            _require_all(y > 0, y, self, "above 0")
        elif self.power != 1:
            _require_all(y >= 0, y, self, "of 0 or more")
        with np.errstate(over="ignore"):
            z = math.copysign(1, self.power) * y**self.power if self.power else np.log(y)
        _require_all(np.abs(z) < 1e150, y, self, "in units that keep it below 1e150")
        return z

    def inverse(self, z: Any) -> Any:
        """Back to original units. Past the end of the scale, the answer is 0 or infinity."""
        if self.power == 1:
            return z
        with np.errstate(divide="ignore", over="ignore"):
            if not self.power:
                return np.exp(z)
            return np.abs(np.maximum(np.sign(self.power) * z, 0.0)) ** (1 / self.power)

    def inverse_slope(self, z: Any) -> Any:
        """The derivative of `inverse`."""
        with np.errstate(divide="ignore", over="ignore"):
            return np.power(self.inverse(z), 1 - self.power) / (abs(self.power) or 1)

    def label(self, name: str) -> str:
        """The name of the transformed response."""
        forms = {1: name, 0.5: f"sqrt({name})", 0: f"log({name})"}
        forms |= {-0.5: f"-1/sqrt({name})", -1: f"-1/{name}"}
        other = f"{name}^{self.power:g}" if self.power > 0 else f"-1/{name}^{-self.power:g}"
        return forms.get(self.power, other)

    @property
    def ratio_name(self) -> str | None:
        """What the exponential of a difference on this scale is."""
        return None if self.power else "ratio"


@dataclass(frozen=True)
class LogTransform:
    """The logarithm of ``y + shift``, to any base. A shift lets the response be 0."""

    base: float
    shift: float

    def forward(self, y: Floats) -> Floats:
        """From original units to the fitted scale."""
        _require_all(y > -self.shift, y, self, f"above {0 - self.shift:g}")
        return np.log(y + self.shift) / math.log(self.base)

    def inverse(self, z: Any) -> Any:
        """Back to original units."""
        with np.errstate(over="ignore"):
            return np.exp(z * math.log(self.base)) - self.shift

    def inverse_slope(self, z: Any) -> Any:
        """The derivative of `inverse`."""
        return (self.inverse(z) + self.shift) * math.log(self.base)

    def label(self, name: str) -> str:
        """The name of the transformed response."""
        shift = f" {'-+'[self.shift > 0]} {abs(self.shift):.12g}" * bool(self.shift)
        return f"log{'' if self.base == math.e else f'{self.base:g}'}({name}{shift})"

    @property
    def ratio_name(self) -> str | None:
        """What the base to the power of a difference on this scale is."""
        return None if self.shift else "ratio"


@dataclass(frozen=True)
class ArcsineTransform:
    """``arcsin(sqrt(y / whole))``, which evens the spread of shares, those of 0 and 1 too."""

    whole: float

    def forward(self, y: Floats) -> Floats:
        """From original units to the fitted scale."""
        _require_all((y >= 0) & (y <= self.whole), y, self, f"from 0 to {self.whole:g}")
        return np.arcsin(np.sqrt(y / self.whole))

    def inverse(self, z: Any) -> Any:
        """Back to original units. Past an end of the scale, the answer is that end."""
        return self.whole * np.sin(np.clip(z, 0, math.pi / 2)) ** 2

    def inverse_slope(self, z: Any) -> Any:
        """The derivative of `inverse`."""
        return self.whole * np.sin(2 * np.clip(z, 0, math.pi / 2))

    def label(self, name: str) -> str:
        """The name of the transformed response."""
        return f"arcsine({name})" if self.whole == 1 else f"arcsine({name}/{self.whole:g})"


@dataclass(frozen=True)
class LogitTransform:
    """``log(y / (total - y))``, which keeps predictions between 0 and the total."""

    total: float

    def forward(self, y: Floats) -> Floats:
        """From original units to the fitted scale."""
        _require_all((y > 0) & (y < self.total), y, self, f"between 0 and {self.total:g}")
        return special.logit(y / self.total)

    def inverse(self, z: Any) -> Any:
        """Back to original units."""
        return self.total * special.expit(z)

    def inverse_slope(self, z: Any) -> Any:
        """The derivative of `inverse`."""
        return self.inverse(z) * special.expit(-z)

    def label(self, name: str) -> str:
        """The name of the transformed response."""
        return f"logit({name})" if self.total == 1 else f"logit({name}/{self.total:g})"

    @property
    def ratio_name(self) -> str:
        """What the exponential of a difference on this scale is."""
        return "odds ratio"


Transform = PowerTransform | LogTransform | ArcsineTransform | LogitTransform | LinkTransform

TransformLike = Transform | str | float
"""A transform, the name of one, or a power."""

NAMED_TRANSFORMS: dict[str, Transform] = {
    "log": PowerTransform(0),
    "log10": LogTransform(10, 0),
    "sqrt": PowerTransform(0.5),
    "inverse": PowerTransform(-1),
    "logit": LogitTransform(1),
    "logit_percent": LogitTransform(100),
    "arcsine": ArcsineTransform(1),
    "arcsine_percent": ArcsineTransform(100),
}


def as_transform(spec: Any) -> Transform:
    """Read the name of a transform, a shifted logarithm such as ``"log(y + 0.5)"``, or a power.

    Examples
    --------
    >>> as_transform("log").label("yield"), as_transform(-0.5).label("yield")
    ('log(yield)', '-1/sqrt(yield)')
    """
    if isinstance(spec, Transform):
        return spec
    if isinstance(spec, str):
        if spec in NAMED_TRANSFORMS:
            return NAMED_TRANSFORMS[spec]
        with suppress(ValueError):
            if shifted := _SHIFTED_LOG.fullmatch(spec.replace(" ", "")):
                shift = require_number("The shift of a logarithm", float(shifted[2]))
                return LogTransform(10 if shifted[1] else math.e, shift)
            spec = float(spec)
    if not is_number(spec):
        raise RSMError(
            f"{unknown('transform', spec, NAMED_TRANSFORMS)} Or give a power, or 'log(y + 1)'."
        )
    if abs(spec) > MAX_POWER or 0 < abs(spec) < 1e-6:
        raise RSMError(
            f"The power of a transform is 0 (the logarithm) or has a size from 1e-06 to "
            f"{MAX_POWER}, not {spec:g}."
        )
    return PowerTransform(float(spec))


def _require_all(valid: Any, y: Floats, transform: Transform, what: str) -> None:
    if not np.all(valid):
        raise RSMError(
            f"{transform.label('y')} needs responses {what}, but one is "
            f"{np.ravel(y)[np.argmin(valid)]:g}. Correct it, or choose another transform."
        )


def scale_name(response: str, transform: Transform | None) -> str:
    """The name of what is fitted, such as ``log(yield)``."""
    return response if transform is None else transform.label(response)
