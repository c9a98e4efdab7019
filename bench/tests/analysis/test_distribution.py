import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtcbench.analysis import spread
from rtcbench.analysis.distribution import Distribution, Percentile, Tally, pool
from rtcbench.errors import InputError
from support.analysis import nearest_rank

PERCENTS = (0, 1, 50, 95, 99, 99.9, 99.99, 100)
SHARES = (0, 0.01, 0.5, 0.95, 0.99, 0.999, 0.9999, 1)
samples = st.lists(st.integers(-50, 50) | st.integers(-(2**51), 2**51), min_size=1, max_size=120)


def tallied(chunks, max_bins):
    tally = Tally(max_bins)
    for chunk in chunks:
        tally.add(chunk)
    return tally.finish(lambda: iter(chunks))


@given(samples)
def test_the_bins_come_back_whole_from_their_packing(values):
    found, (distinct, counts) = Distribution.of(values), np.unique(values, return_counts=True)
    assert (found.values_ns.tolist(), found.counts.tolist()) == (distinct.tolist(), counts.tolist())


@given(samples)
def test_figures_equal_numpys(values):
    found = Distribution.of(values)
    expected = np.quantile(values, SHARES, method="inverted_cdf").tolist()
    assert [found.percentile(percent).value_ns for percent in PERCENTS] == expected
    assert (found.count, found.min_ns, found.max_ns) == (len(values), min(values), max(values))
    scale = max(map(abs, values)) * 1e-12
    assert found.mean_ns == pytest.approx(np.mean(values), abs=scale)
    assert found.stddev_ns == (pytest.approx(np.std(values, ddof=1), abs=scale) if values[1:] else None)


@given(st.lists(st.tuples(samples, st.sampled_from([4, 32, 1000])), min_size=1, max_size=3))
def test_pools_stay_exact_however_few_bins_they_may_use(parts):
    pooled = pool(tallied(np.array_split(np.array(values), 3), max_bins) for values, max_bins in parts)
    every = [value for values, _ in parts for value in values]
    expected = np.quantile(every, SHARES, method="inverted_cdf").tolist()
    assert [pooled.percentile(percent).value_ns for percent in PERCENTS] == expected
    assert pooled.counts.sum() == pooled.count == len(every)


@pytest.mark.parametrize("count", [1000, 5000, 10_000, 60_000])
def test_a_rank_that_is_a_whole_number_is_not_rounded_up(count):
    found = Distribution.of(np.arange(1, count + 1))
    assert found.percentile(99.9).value_ns == count * 999 // 1000
    assert found.percentile(99.9).value_ns == np.quantile(
        np.arange(1, count + 1), 0.999, method="inverted_cdf"
    )


@pytest.mark.parametrize(("low", "high"), [(-(10**6), 10**10), (10**15, 10**15 + 10**7)])
def test_distinct_values_beyond_the_limit_take_no_more_bins(low, high):
    values = np.random.default_rng(1).integers(low, high, 200_000)
    found = tallied(np.array_split(values, 7), 2048)
    assert len(found.values_ns) <= 2048
    assert found.stddev_ns == pytest.approx((values - low).std(ddof=1))
    for percent in (37.5, 99.99):
        assert found.percentile(percent).value_ns == nearest_rank(values.tolist(), percent)


def test_samples_that_change_before_the_second_reading_are_refused():
    chunks = [np.arange(1000) * 1000]
    found = tallied(chunks, 16)
    chunks[0] = chunks[0][:500]
    with pytest.raises(InputError, match="changed"):
        found.percentile(99)


def test_ten_samples_must_lie_above_a_percentile():
    assert Distribution.of(range(9999)).percentile(99.9).too_few
    assert not Distribution.of(range(10_000)).percentile(99.9).too_few


def test_pooling_stops_at_the_shortest_histogram():
    short = Distribution(np.array([5]), np.array([8]), count=10, overflow=2, overflow_from_ns=10)
    pooled = pool([short, Distribution.of([7] * 5 + [400] * 5)])
    assert pooled.percentile(65) == Percentile(7, False, True)
    # The two overflows may be 11 or 4000, so 400 would be a guess.
    assert pooled.percentile(70) == Percentile(10, True, True)
    assert (pooled.count, pooled.mean_ns, pooled.max_ns) == (20, None, None)
    assert spread.tail_ratio(pooled, 99) is None


def test_spread():
    found = Distribution.of(range(1, 101))
    assert spread.tail_ratio(found, 99) == 99 / 50
    assert spread.variation(found) == pytest.approx(29.01149 / 50.5)
    assert spread.variation(Distribution.of([-3, 1])) is None


def test_fairness():
    even, uneven = spread.fairness_of([5, 5, 5]), spread.fairness_of([3, 1])
    assert (even.variation, even.jain, even.gini) == pytest.approx((0, 1, 0))
    assert (uneven.variation, uneven.jain, uneven.gini) == pytest.approx((2**0.5 / 2, 0.8, 0.25))
    assert uneven.lorenz == (0, 0.25, 1)
    assert spread.fairness_of([4]) is spread.fairness_of([4, -1]) is None
