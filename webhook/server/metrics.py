"""Counts are plain integers, cheap to update. Prometheus objects are made only at a scrape."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, product

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from webhook.model.policy.modes import Mode

ROUTES = ("mutate", "validate")
RESULTS = ("allowed", "patched", "denied", "error")
REFUSALS = (
    "content_type",
    "malformed",
    "too_large",
    "too_complex",
    "too_slow",
    "truncated",
    "busy",
    "client_certificate",
)
DROPS = ("idle", "limit", "handshake")
_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_PREFIX = "gpu_warden_"

Labels = str | tuple[str, ...]


def counter(name: str, text: str, labels: str, values: Iterable[tuple[Labels, float]]) -> Metric:
    return _filled(CounterMetricFamily(_PREFIX + name, text, labels=labels.split()), values)


def gauge(name: str, text: str, labels: str, values: Iterable[tuple[Labels, float]]) -> Metric:
    return _filled(GaugeMetricFamily(_PREFIX + name, text, labels=labels.split()), values)


def _filled(
    family: CounterMetricFamily | GaugeMetricFamily, values: Iterable[tuple[Labels, float]]
) -> Metric:
    for labels, value in values:
        family.add_metric([labels] if isinstance(labels, str) else labels, value)
    return family


@dataclass(slots=True)
class Histogram:
    counts: list[int] = field(default_factory=lambda: [0] * (len(_BUCKETS) + 1))
    total: float = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(_BUCKETS, seconds)] += 1
        self.total += seconds


class Metrics(Collector):
    """Every label value comes from the code or the policy, never from a request."""

    def __init__(self, state: Callable[[], Iterable[Metric]] = tuple) -> None:
        # Series that exist from the start let increase() see their first step.
        self.reviews: dict[tuple[str, str, str], int] = dict.fromkeys(product(ROUTES, Mode, RESULTS), 0)
        self.refusals: dict[str, int] = dict.fromkeys(REFUSALS, 0)
        self.drops: dict[str, int] = dict.fromkeys(DROPS, 0)
        self.durations: Mapping[str, Histogram] = {route: Histogram() for route in ROUTES}
        self.findings: Counter[tuple[str, str, str]] = Counter()
        self.exemptions: Counter[str] = Counter()
        self.overrides: Counter[tuple[str, str]] = Counter()
        self.crashes: Counter[str] = Counter()
        self._state = state
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        yield counter("reviews", "Reviews answered.", "route mode result", self.reviews.items())
        yield counter("findings", "Findings of the rules.", "rule severity mode", self.findings.items())
        yield counter("exemptions", "Reviews that used an exemption.", "exemption", self.exemptions.items())
        yield counter(
            "severity_overrides",
            "Reviews in which the policy set a rule's severity.",
            "rule severity",
            self.overrides.items(),
        )
        yield counter("rule_crashes", "Crashes of a rule.", "rule", self.crashes.items())
        yield counter("refused_requests", "Requests that got an HTTP error.", "reason", self.refusals.items())
        yield counter("connections_dropped", "Connections that we closed.", "reason", self.drops.items())
        durations = HistogramMetricFamily(
            f"{_PREFIX}review_duration_seconds", "From a request's headers to its answer.", labels=["route"]
        )
        bounds = [*(str(float(bound)) for bound in _BUCKETS), "+Inf"]
        for route, histogram in self.durations.items():
            durations.add_metric(
                [route], list(zip(bounds, accumulate(histogram.counts), strict=True)), histogram.total
            )
        yield durations
        yield from self._state()
