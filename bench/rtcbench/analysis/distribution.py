"""The distribution of one metric: exact, poolable, and bounded in memory."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial

import numpy as np
from numpy.typing import NDArray

from rtcbench.analysis.packed import Packed
from rtcbench.errors import InputError

Values = NDArray[np.int64]
Bins = tuple[Values, Values]

EXACT_BITS = 53
# Every reader refuses more (26 days), so that the sum of two values still fits a float exactly.
LARGEST_NS = 1 << 51
NO_VALUES: Values = np.empty(0, np.int64)

Stream = Callable[[], Iterator[Values]]
"""Each call reads a series' samples again, in nanoseconds, in order and in chunks."""

Percent = float | str | Fraction

MAX_BINS = 1 << 20
# A percentile that rests on fewer samples above it than this is mostly chance.
TAIL_SAMPLES = 10
_USUAL_PERCENTS = (1, 5, 25, 50, 75, 90, 95, 99, 99.9, 99.99, 99.999)


def share(percent: Percent) -> Fraction:
    """`percent` over 100 as it was written: in binary, 99.9% of 1,000 is a little over 999."""
    exact = Fraction(str(percent)) / 100
    if not 0 <= exact <= 1:
        raise ValueError(f"a percentile lies between 0 and 100, not {percent}")
    return exact


def samples_needed(percent: Percent) -> int:
    """How many samples put TAIL_SAMPLES above this percentile. The maximum needs one."""
    return math.ceil(TAIL_SAMPLES / (1 - share(percent))) if share(percent) < 1 else 1


@dataclass(frozen=True)
class Percentile:
    """A nearest-rank percentile. `at_least` marks a lower bound, and `too_few` one that is mostly chance."""

    value_ns: int
    at_least: bool = False
    too_few: bool = False


@dataclass(frozen=True, eq=False)
class Distribution:
    """Distinct values in rising order with their counts, and the figures that the source can give.

    `count` includes the `overflow` samples, known only to be `overflow_from_ns` or more, and is 0 if the
    source does not say. `resolution_ns` is the source's own step, and `wide_buckets` says that its
    histogram was coarser than its unit, which makes every percentile a lower bound. A source that bins
    early wake-ups by their magnitude cannot give the percentiles up to `folded_to_ns`.

    With too many distinct values to hold, `values_ns` keeps only their leading `bits`, which is plenty for
    a plot. Percentiles stay exact: they read the samples again through `streams`.
    """

    values_ns: Packed = Packed(rising=True)  # noqa: RUF009 - a descriptor
    counts: Packed = Packed()  # noqa: RUF009
    count: int = 0
    min_ns: int | None = None
    max_ns: int | None = None
    mean_ns: float | None = None
    stddev_ns: float | None = None
    overflow: int = 0
    overflow_from_ns: int = 0
    resolution_ns: int = 1
    wide_buckets: bool = False
    folded_to_ns: int | None = None
    bits: int = EXACT_BITS
    streams: tuple[Stream, ...] = ()
    _found: dict[int, int] = field(default_factory=dict, init=False, repr=False)

    @staticmethod
    def of(values_ns: Values | Sequence[int]) -> "Distribution":
        """The distribution of samples that are in memory."""
        array = np.asarray(values_ns, np.int64)
        tally = Tally()
        tally.add(array)
        return tally.finish(lambda: iter([array]))

    @property
    def has_percentiles(self) -> bool:
        """False for a source that gives only a minimum, a mean and a maximum."""
        return bool(len(self.values_ns) or self.overflow)

    def percentile(self, percent: Percent) -> Percentile | None:
        """The smallest sample that `percent` of all samples do not exceed, such as `percentile(99.9)`."""
        if not self.has_percentiles:
            return None
        rank = self._rank(percent)
        too_few = self.count < samples_needed(percent)
        beyond = rank > self.count - self.overflow
        value_ns = self.overflow_from_ns if beyond else self.at_ranks([rank])[0]
        if self.folded_to_ns is not None and value_ns <= self.folded_to_ns:
            return None
        return Percentile(value_ns, beyond or self.wide_buckets, too_few)

    def at_ranks(self, ranks: Sequence[int]) -> list[int]:
        """The samples at these places in rising order, counted from 1. None may be an overflow."""
        if self.bits >= EXACT_BITS:
            return [int(value) for value in self.values_ns[self.counts.cumsum().searchsorted(ranks)]]
        if wanted := set(ranks) - self._found.keys():
            # Reading again is slow, so the first reading also answers the questions likely to follow.
            self._look_inside_bins(wanted if self._found else wanted | set(map(self._rank, _USUAL_PERCENTS)))
        return [self._found[rank] for rank in ranks]

    def _rank(self, percent: Percent) -> int:
        return max(1, math.ceil(share(percent) * self.count))

    def _look_inside_bins(self, ranks: set[int]) -> None:
        cumulative = self.counts.cumsum()
        places = {rank: int(cumulative.searchsorted(rank)) for rank in ranks}
        tallies = {place: Tally(MAX_BINS >> 4) for place in places.values()}
        for chunk in self._samples():
            for place, tally in tallies.items():
                tally.add(self._inside(place, chunk))
        for place, tally in tallies.items():
            inner = tally.finish(partial(self._samples_inside, place))
            if inner.count != self.counts[place]:
                raise InputError("a file of samples changed while it was being read; try again")
            here = [rank for rank in ranks if places[rank] == place]
            before = int(cumulative[place]) - inner.count
            for rank, offset in zip(here, inner.at_ranks([rank - before for rank in here]), strict=True):
                self._found[rank] = int(self.values_ns[place]) + offset

    def _samples(self) -> Iterator[Values]:
        return (chunk for stream in self.streams for chunk in stream())

    def _samples_inside(self, place: int) -> Iterator[Values]:
        return (self._inside(place, chunk) for chunk in self._samples())

    def _inside(self, place: int, chunk: Values) -> Values:
        edge = int(self.values_ns[place])
        return chunk[(chunk >= edge) & (chunk < edge + width(edge, self.bits))] - edge


class Tally:
    """Builds a Distribution from chunks of samples, in at most `max_bins` bins."""

    def __init__(self, max_bins: int = MAX_BINS) -> None:
        self._max_bins = max_bins
        self._bits = EXACT_BITS
        self._parts: list[Bins] = []
        self._moments: list[Distribution] = []

    def add(self, values_ns: Values) -> None:
        """Count a chunk."""
        if not len(values_ns):
            return
        values, counts = count(values_ns)
        mean, stddev = weighted_moments(values, counts)
        self._moments.append(
            Distribution(
                count=len(values_ns),
                min_ns=int(values[0]),
                max_ns=int(values[-1]),
                mean_ns=mean,
                stddev_ns=stddev,
            )
        )
        self._parts.append((values, counts))
        if sum(len(part[0]) for part in self._parts[1:]) > self._max_bins:
            self._compact()

    def finish(self, stream: Stream, resolution_ns: int = 1) -> Distribution:
        """The result. `stream` must give the same samples again."""
        self._compact()
        whole = pool(self._moments)
        if whole.count and self._bits >= EXACT_BITS:
            # This way not even the last digit depends on where the chunks happened to end.
            mean, stddev = weighted_moments(*self._parts[0])
            whole = replace(whole, mean_ns=mean, stddev_ns=stddev)
        values, counts = self._parts[0]
        whole = replace(whole, bits=self._bits, resolution_ns=resolution_ns, streams=(stream,))
        return replace(whole, values_ns=values, counts=counts)

    def _compact(self) -> None:
        values, counts = combine(self._parts, self._bits)
        if len(values) > self._max_bins:
            self._bits = min(self._bits, bits_to_fit(values, self._max_bins))
            values, counts = combine([(values, counts)], self._bits)
        self._parts = [(values, counts)]


def weighted_moments(values: Values, counts: Values) -> tuple[float, float | None]:
    """The mean and the sample standard deviation, which a single sample does not have."""
    total = int(counts.sum())
    offsets = (values - values[0]).astype(np.float64)
    mean = float((offsets * counts).sum()) / total
    squares = float((np.square(offsets - mean) * counts).sum())
    return int(values[0]) + mean, math.sqrt(squares / (total - 1)) if total > 1 else None


def pool(distributions: Iterable[Distribution]) -> Distribution:
    """The distribution of all their samples together. A figure that one of them lacks, the pool lacks."""
    parts = list(distributions)
    if len(parts) < 2:
        return parts[0] if parts else Distribution()
    bits = min(part.bits for part in parts)
    values, counts, overflow, overflow_from = NO_VALUES, NO_VALUES, 0, 0
    if all(part.has_percentiles for part in parts):
        values, counts = combine([(part.values_ns, part.counts) for part in parts], bits)
        if overflow := sum(part.overflow for part in parts):
            # Beyond the shortest histogram's end, the order of the samples is unknown.
            overflow_from = min(part.overflow_from_ns for part in parts if part.overflow)
            known = values < overflow_from
            values, counts, overflow = values[known], counts[known], overflow + int(counts[~known].sum())
    minima = [part.min_ns for part in parts if part.min_ns is not None]
    maxima = [part.max_ns for part in parts if part.max_ns is not None]
    mean, stddev = _pooled_moments(parts)
    return Distribution(
        values,
        counts,
        count=sum(part.count for part in parts) if all(part.count for part in parts) else 0,
        min_ns=min(minima) if len(minima) == len(parts) else None,
        max_ns=max(maxima) if len(maxima) == len(parts) else None,
        mean_ns=mean,
        stddev_ns=stddev,
        overflow=overflow,
        overflow_from_ns=overflow_from,
        resolution_ns=max(part.resolution_ns for part in parts),
        wide_buckets=any(part.wide_buckets for part in parts),
        folded_to_ns=max((part.folded_to_ns for part in parts if part.folded_to_ns), default=None),
        bits=bits,
        streams=tuple(stream for part in parts for stream in part.streams),
    )


def _pooled_moments(parts: list[Distribution]) -> tuple[float | None, float | None]:
    means = [(part.count, part.mean_ns) for part in parts if part.count and part.mean_ns is not None]
    if len(means) < len(parts):
        return None, None
    total = sum(count for count, _ in means)
    mean = math.fsum(count * value for count, value in means) / total
    if any(part.stddev_ns is None and part.count > 1 for part in parts):
        return mean, None
    within = math.fsum((part.count - 1) * (part.stddev_ns or 0) ** 2 for part in parts)
    between = math.fsum(count * (value - mean) ** 2 for count, value in means)
    return mean, math.sqrt((within + between) / (total - 1))


def lower_edges(values: Values, bits: int) -> Values:
    """Each value rounded down to `bits` significant bits."""
    if bits >= EXACT_BITS:
        return values
    shift = np.maximum(np.frexp(values ^ (values >> 63))[1] - bits, 0)
    edges: Values = values >> shift << shift
    return edges


def width(edge: int, bits: int) -> int:
    """How many integers share the bin that starts at `edge`."""
    return 1 << max((edge if edge >= 0 else ~edge).bit_length() - bits, 0)


def count(values: Values) -> Bins:
    """The distinct values of a non-empty array in rising order, and how often each occurs."""
    # Most latencies lie just above the lowest, where a table counts them far faster than a sort.
    low, table_size = values.min(), len(values)
    offsets = values - low
    table = np.bincount(np.minimum(offsets, table_size))[:table_size]
    near = np.flatnonzero(table != 0)
    far, far_counts = np.unique(offsets[offsets >= table_size], return_counts=True)
    return np.concatenate([near, far]) + low, np.concatenate([table[near], far_counts])


def combine(parts: Sequence[Bins], bits: int = EXACT_BITS) -> Bins:
    """The sum of several counts, in bins of `bits` significant bits."""
    values = np.concatenate([NO_VALUES, *(lower_edges(part[0], bits) for part in parts)])
    if not len(values):
        return NO_VALUES, NO_VALUES
    # The parts are sorted already, which the stable sort exploits.
    order = np.argsort(values, kind="stable")
    values = values[order]
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    return values[starts], np.add.reduceat(np.concatenate([part[1] for part in parts])[order], starts)


def bits_to_fit(values: Values, limit: int) -> int:
    """The most significant bits at which the sorted `values` fill no more than `limit` bins."""
    bits = limit.bit_length()
    while bits > 1 and np.count_nonzero(np.diff(lower_edges(values, bits))) >= limit:
        bits -= 1
    return bits
