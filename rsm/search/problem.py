"""What is searched for: the rows that runs add to the information, and the loss of a design."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsm.core.arrays import Bools, Floats, Ints, sum_to_zero
from rsm.core.factors.kinds import Categorical
from rsm.core.models.model import Model
from rsm.core.regions.region import Region
from rsm.search.annealing.landmarks import center_of
from rsm.search.annealing.tables import SettingsTable, combinations
from rsm.search.criterion import Criterion
from rsm.search.request.layout import Layout

_CLOUD_CELLS = 2_000_000
_LEAST_PIVOT = 1e-11


@dataclass(frozen=True, eq=False)
class SearchProblem:
    """A search's fixed facts. Its designs are (n, k) coded arrays, a row per slot of the layout.

    Attributes
    ----------
    scored_at : ndarray or None
        The coded points over which I and G are taken, if not over the region.
    starts : sequence of ndarray
        Coded designs to try. Their runs go in turn to the slots that are not for center runs.
    """

    model: Model
    region: Region
    criterion: Criterion
    layout: Layout
    tables: list[SettingsTable]
    scored_at: Floats | None = None
    starts: Sequence[Floats] = ()

    @cached_property
    def smooth(self) -> Bools:
        """Which factors have settings that the tables do not list."""
        listed = sum(table.group for table in self.tables if table.complete)
        return self.region.free & (listed == 0)

    @cached_property
    def center(self) -> Floats:
        """Where the center runs go."""
        return center_of(self.region)

    @cached_property
    def narrowed(self) -> Bools:
        """The factors of the longest table that covers less than a box, if there is one."""
        cut = [t for t in self.tables if t.group.sum() > 1 or np.ptp(t.points[:, t.group]) < 1]
        return max(cut, key=lambda t: len(t.points)).group if cut else np.zeros_like(self.smooth)

    @cached_property
    def basis(self) -> Floats | None:
        """Recombines the model's columns to be orthonormal over the `narrowed` factors' table.

        In a narrow region they would be nearly aliased, and updates would lose their digits.
        Only columns that agree in all other factors are mixed, so each stays a product of parts.
        """
        if not self.narrowed.any():
            return None
        group, exponents = self.narrowed, self.model.exponents
        parts = self.parts(group, next(t.points for t in self.tables if (t.group == group).all()))
        kinds = np.unique(exponents * ~group, axis=0, return_inverse=True)[1]
        order = np.argsort(exponents[:, group].any(axis=1), kind="stable")
        basis = np.eye(len(self.model))
        for kind in range(kinds.max() + 1):
            columns = order[kinds[order] == kind]
            triangle = np.linalg.qr(parts[:, columns] / np.sqrt(len(parts)), mode="r")
            diagonal = np.diag(triangle)
            # Runs that were made earlier may support columns that the table does not.
            if len(diagonal) == len(columns) and np.abs(diagonal).min() > 1e-13:
                basis[np.ix_(columns, columns)] = np.linalg.inv(triangle) * np.sign(diagonal)
        return basis

    def parts(self, group: Bools, coded: Floats) -> Floats:
        """The model matrix with only one group's factors in it."""
        features = self.features(coded)
        features[:, ~np.concatenate([group, np.repeat(group, self._contrasts), [False]])] = 1.0
        return self._multiply(features)

    @cached_property
    def _contrasts(self) -> list[int]:
        return [len(f.levels) - 1 if isinstance(f, Categorical) else 0 for f in self.model.factors]

    @cached_property
    def products(self) -> Ints:
        """The columns of `features` that each of the model's columns is the product of."""
        widths, exponents = self._contrasts, self.model.exponents
        starts = len(widths) + np.cumsum([0, *widths])
        index = np.full((len(exponents), max(self.model.powers.sum(axis=1).max(), 1)), starts[-1])
        for row, powers in zip(index, exponents, strict=True):
            features: list[int] = []
            for j in powers.nonzero()[0].tolist():
                features += [starts[j] + powers[j] - 1] if widths[j] else [j] * powers[j]
            row[: len(features)] = features
        return index

    def features(self, coded: Floats) -> Floats:
        """The settings, then the contrasts of the categorical factors, then a column of ones."""
        contrasts = [
            sum_to_zero(len(factor.levels))[factor.index(coded[:, j])]
            for j, factor in enumerate(self.model.factors)
            if isinstance(factor, Categorical)
        ]
        return np.concatenate([coded, *contrasts, np.ones((len(coded), 1))], axis=1)

    def expand(self, coded: Floats) -> Floats:
        """The model matrix in the search's basis, with zeros for blocks and whole plots."""
        return self._padded(self._multiply(self.features(coded)))

    def _multiply(self, features: Floats) -> Floats:
        matrix = features.take(self.products[:, 0], axis=1)
        for columns in self.products.T[1:]:
            matrix *= features.take(columns, axis=1)
        return matrix

    def _padded(self, matrix: Floats) -> Floats:
        padded = np.zeros((len(matrix), len(self.model) + len(self.layout.nuisance[1])))
        padded[:, : len(self.model)] = matrix if self.basis is None else matrix @ self.basis
        return padded

    @cached_property
    def scale(self) -> Floats:
        """A slot that is run c times counts as one row, times the root of c."""
        return np.sqrt(self.layout.copies)

    def rows(self, coded: Floats, slots: Ints | slice = slice(None)) -> Floats:
        """What these settings add to the information in these slots, as rows W of W'W."""
        rows = self.expand(coded)
        rows[:, len(self.model) :] = self.layout.nuisance[0][len(self.layout.kept) :][slots]
        rows *= self.scale[slots, None]
        return rows

    @property
    def kept_rows(self) -> Floats:
        """What the runs already made add to the information."""
        rows = self.expand(self.layout.kept)
        rows[:, len(self.model) :] = self.layout.nuisance[0][: len(rows)]
        return rows

    @cached_property
    def prior(self) -> Floats:
        """The information without the new runs."""
        rows, known, p = self.kept_rows, self.layout.nuisance[1], len(self.model)
        information = rows.T @ rows + np.diag(np.concatenate([np.zeros(p), known]))
        if (precision := self.criterion.precision) is not None:
            information += (self.coefficients.T * precision) @ self.coefficients
        return information

    def invert(self, rows: Floats, ridge: float = 0.0) -> tuple[Floats, float] | None:
        """The inverse of the information and the log of its determinant, or None if singular."""
        from scipy.linalg.lapack import dpotrf, dtrtri

        information = rows.T @ rows + self.prior
        diagonal = information.reshape(-1)[:: len(information) + 1]
        diagonal += ridge
        triangle, failed = dpotrf(information)
        pivots = triangle.diagonal()
        if failed or (pivots * pivots < _LEAST_PIVOT * np.maximum(diagonal, 1)).any():
            return None
        root = dtrtri(triangle)[0]
        return root @ root.T, 2 * float(np.log(pivots).sum())

    @cached_property
    def coefficients(self) -> Floats:
        """Probes r whose variances r'Cr are those of the model's coefficients."""
        return self._padded(np.eye(len(self.model)))

    @cached_property
    def averages(self) -> Floats:
        """Probes whose variances add up to the mean prediction variance."""
        if self.scored_at is not None:
            return np.linalg.qr(self.expand(self.scored_at), mode="r") / np.sqrt(
                len(self.scored_at)
            )
        return self._root(self.region.moments(self.model))

    def _root(self, moments: Floats) -> Floats:
        """Probes whose variances add up to the trace of the covariance times these moments."""
        moments = self._padded(self._padded(moments)[:, : len(self.model)].T)
        values, vectors = np.linalg.eigh(moments[:, : len(self.model)])
        probes = np.zeros_like(moments)
        probes[:, : len(self.model)] = (vectors * np.sqrt(np.maximum(values, 0))).T
        return probes

    @cached_property
    def cloud(self) -> Floats:
        """Coded points at or near which the largest prediction variance lies."""
        if self.scored_at is not None:
            return self.scored_at
        return combinations(self.tables, self.region, max(_CLOUD_CELLS // len(self.model), 2_000))

    @cached_property
    def probes(self) -> Floats:
        """The criterion's probes. It is the sum, maximum or top eigenvalue of their covariance."""
        if (moments := self.criterion.moments) is not None:
            return self._root(np.pad(moments, (0, len(self.model) - len(moments))))
        if self.criterion.of == "coefficients":
            return self.coefficients
        return self.expand(self.cloud) if self.criterion.size == "maximum" else self.averages

    @cached_property
    def even_probes(self) -> Floats:
        """At most as many probes as columns, with the same sum of variances as `probes`."""
        return np.linalg.qr(self.probes)[1] if self.criterion.size == "maximum" else self.probes

    def loss(self, coded: Floats, probes: Floats | None = None) -> float:
        """The log of the criterion, but for a constant; for D, per coefficient."""
        inverted = self.invert(self.rows(coded))
        if inverted is None:
            return np.inf
        if self.criterion.size == "determinant":
            return -inverted[1] / len(self.model)
        probes = self.probes if probes is None else probes
        probed = probes @ inverted[0]
        if self.criterion.size == "eigenvalue":
            return float(np.log(np.linalg.eigvalsh(probed @ probes.T)[-1]))
        variances = np.einsum("ij,ij->i", probed, probes)
        return float(
            np.log(variances.max() if self.criterion.size == "maximum" else variances.sum())
        )
