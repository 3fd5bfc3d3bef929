"""`/metrics`. Calls only add to plain counters, which are put in Prometheus's form when it asks."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from tidegate.protocol.call_counts import BOUNDS, CallCounts
from tidegate.serving.asgi import Response

_BUCKETS = {f"{BOUNDS[index]:.3g}": index for index in range(11, 72, 4)} | {"+Inf": len(BOUNDS)}
_CAUSES = ("rate", "concurrency", "memory", "connections", "slow_caller", "sign_in")


def gauge(name: str, meaning: str, value: float | Mapping[str, float], label: str = "") -> Metric:
    family = GaugeMetricFamily(f"tidegate_{name}", meaning, labels=[label] if label else [])
    for key, each in value.items() if isinstance(value, Mapping) else [("", value)]:
        family.add_metric([key], each)
    return family


def of_calls(prefix: str, which: str, counts: Mapping[str, CallCounts]) -> Iterator[Metric]:
    name = f"tidegate_{prefix}"
    calls = CounterMetricFamily(f"{name}calls", f"Calls {which}.", labels=["service", "status"])
    seconds = HistogramMetricFamily(f"{name}call_seconds", f"Time of calls {which}.", labels=["service"])
    rejected = CounterMetricFamily(
        f"{name}rows_rejected", f"Rows rejected in calls {which}.", labels=["service"]
    )
    for service, each in counts.items():
        for status, count in list(each.by_status.items()):
            calls.add_metric([service, str(status)], count)
        if (within := list(accumulate(each.by_time)))[-1]:
            seconds.add_metric([service], [(le, within[at]) for le, at in _BUCKETS.items()], each.seconds)
            rejected.add_metric([service], each.rejected)
    yield from (calls, seconds, rejected)
    in_flight = {service: each.in_flight for service, each in counts.items() if service}
    yield gauge(f"{prefix}calls_in_flight", f"Unfinished calls {which}.", in_flight, "service")


def of_server(refusals: Mapping[str, int], connections: int, held_bytes: int) -> Iterator[Metric]:
    refused = CounterMetricFamily("tidegate_refusals", "Requests refused at a limit.", labels=["cause"])
    for cause in _CAUSES:
        refused.add_metric([cause], refusals.get(cause, 0))
    yield refused
    yield gauge("connections", "Open HTTP connections.", connections)
    yield gauge("held_bytes", "Of calls' large bodies and answers in memory.", held_bytes)
    yield from ProcessCollector(registry=CollectorRegistry()).collect()


@dataclass
class _Collected(Collector):
    metrics: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def page(metrics: Iterable[Metric]) -> Response:
    media = b"text/plain; version=0.0.4; charset=utf-8"
    return Response(generate_latest(_Collected(metrics)), ((b"content-type", media),))
