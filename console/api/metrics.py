"""What Prometheus scrapes."""

from dataclasses import dataclass

from flask import Blueprint, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from console.access.tokens import Scope
from console.api.auth import require_scope, runtime
from console.api.problems import problem_for
from console.delivery.lag import lags
from console.reports.metrics import measure

blueprint = Blueprint("metrics", __name__)
blueprint.register_error_handler(Exception, problem_for)


@dataclass(frozen=True)
class _Measured(Collector):
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


@blueprint.get("/metrics")
def scrape() -> Response:
    require_scope(Scope.METRICS)
    behind = GaugeMetricFamily(
        "payops_consumer_lag_seconds",
        "The age of the oldest event that waits for it.",
        labels=("channel", "consumer"),
    )
    with runtime().store.read() as reading:
        metrics = [*measure(reading, runtime()), behind]
        for lag in lags(reading, runtime().settings):
            behind.add_metric([lag.channel, lag.name], lag.behind_s)
    return Response(generate_latest(_Measured(metrics)), content_type=CONTENT_TYPE_LATEST)
