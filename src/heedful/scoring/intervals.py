"""95% intervals for tasks that come in clusters. A task may belong to several, as a mix does."""

import random
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from math import fsum, sqrt
from operator import itemgetter
from statistics import NormalDist
from typing import NamedTuple

from msgspec import Struct

LEVEL = 0.05
FEWEST_CLUSTERS = 6
"""With fewer, no difference can be more than noise."""
RESAMPLES = 2_000
_MOST_CLUSTERS = 1_000
"""More are pooled, which keeps the variance and bounds the work."""
_RESAMPLING_MARGIN = 1.025
"""So many resamples place an interval's ends only to about this much. We err on the wide side."""
_NORMAL = NormalDist()


class Observation(NamedTuple):
    value: float
    clusters: Sequence[str]


class Difference(Struct, frozen=True):
    """With fewer than two clusters nothing can be said of the noise, and the rest is None."""

    difference: float
    low: float | None = None
    high: float | None = None
    p: float | None = None

    @property
    def is_real(self) -> bool:
        return self.p is not None and self.p < LEVEL


class _Clusters:
    def __init__(self, observations: Sequence[Observation]) -> None:
        self.count = len(observations)
        self.mean = fsum(each.value for each in observations) / self.count
        totals: dict[str, float] = defaultdict(float)
        sizes: Counter[str] = Counter()
        repeated = alone = 0.0
        for value, names in observations:
            alone += (value - self.mean) ** 2
            repeated += (value - self.mean) ** 2 * (len(names) - 1)
            for name in names:
                totals[name] += value
                sizes[name] += 1
        self.totals = [totals[name] for name in sorted(sizes)]
        self.sizes = [sizes[name] for name in sorted(sizes)]
        centre = fsum(self.totals) / sum(self.sizes)
        self.residuals = [t - n * centre for t, n in zip(self.totals, self.sizes, strict=True)]
        self.raw_variance = fsum(each * each for each in self.residuals)
        # A task in k clusters has its own noise counted k times above, and once is right.
        self.variance = max(self.raw_variance - repeated, alone) if repeated else self.raw_variance


def share_interval(observations: Sequence[Observation]) -> tuple[float, float]:
    """Wilson's, for as many independent trials as the clusters are worth."""
    clusters = _Clusters(observations)
    share, number = clusters.mean, len(clusters.sizes)
    trials = float(min(number, clusters.count))
    if clusters.variance > 1e-12 and number > 1:
        variance = clusters.variance * number / (number - 1) / clusters.count**2
        trials = min(share * (1 - share) / variance, clusters.count)
    z = _NORMAL.inv_cdf(1 - LEVEL / 2)
    middle = (share + z * z / (2 * trials)) / (1 + z * z / trials)
    reach = z * sqrt(share * (1 - share) / trials + (z / (2 * trials)) ** 2) / (1 + z * z / trials)
    return max(middle - reach, 0.0), min(middle + reach, 1.0)


def bootstrap(differences: Sequence[Observation]) -> Difference:
    """A percentile interval over clusters, and the p-value that agrees with it.

    It is widened as Student's t would be, since the plain one is too narrow for few clusters.
    """
    clusters = _Clusters(differences)
    mean, number = clusters.mean, len(clusters.sizes)
    if number < 2:
        return Difference(mean)
    widening = _student(number - 1) / _NORMAL.inv_cdf(1 - LEVEL / 2) * sqrt(number / (number - 1))
    widening *= _RESAMPLING_MARGIN
    means = sorted(round(mean + widening * each, 12) for each in _deviations(clusters))
    tail = round(RESAMPLES * LEVEL / 2)
    low, high = means[tail - 1], means[-tail]
    beyond = min(bisect_right(means, 0), RESAMPLES - bisect_left(means, 0))
    # A few clusters that moved could all have gone one way by chance, whatever resampling says.
    moved = min(
        sum(abs(t) > 1e-12 for t in clusters.totals), sum(bool(d.value) for d in differences)
    )
    p = min(max(2 * beyond / RESAMPLES, 1 / RESAMPLES, 2.0 ** (1 - moved)), 1.0)
    if p >= LEVEL:
        low, high = min(low, 0.0), max(high, 0.0)
    return Difference(mean, low, high, p)


def _deviations(clusters: _Clusters) -> list[float]:
    if clusters.raw_variance < 1e-20:
        return [0.0] * RESAMPLES
    number = min(len(clusters.sizes), _MOST_CLUSTERS)
    residuals, sizes = [0.0] * number, [0.0] * number
    for place, (residual, size) in enumerate(zip(clusters.residuals, clusters.sizes, strict=True)):
        residuals[place % number] += residual
        sizes[place % number] += size
    scale = sqrt(clusters.variance / clusters.raw_variance) * sum(clusters.sizes) / clusters.count
    return [scale * sum(draw(residuals)) / sum(draw(sizes)) for draw in _draws(number)]


@lru_cache(maxsize=4)
def _draws(clusters: int) -> list["itemgetter[tuple[int, ...]]"]:
    """Seeded, so that a comparison gives the same figures each time."""
    chance, places = random.Random(0), list(range(clusters))
    return [itemgetter(*chance.choices(places, k=clusters)) for _ in range(RESAMPLES)]


def _student(freedom: int) -> float:
    """The 97.5% point of Student's t. From three degrees, the series is within 1%."""
    z = _NORMAL.inv_cdf(1 - LEVEL / 2)
    series = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    series += (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / (384 * freedom**3)
    return {1: 12.706, 2: 4.303}.get(freedom, series)
