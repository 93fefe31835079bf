//! What `/metrics` reports. No label takes its value from a request, so there are only so many series.

use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

const ROUTES: [&str; 6] = ["/", "/healthz", "/metrics", "/openapi.json", "/v1/compile", "/v1/graph"];

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels, Counter>,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
    jobs: Gauge,
}

/// Counts as a running job until it is dropped.
pub struct ActiveJob(Gauge);

impl Drop for ActiveJob {
    fn drop(&mut self) {
        self.0.dec();
    }
}

pub fn route(path: &str) -> &'static str {
    ROUTES.into_iter().find(|&route| route == path).unwrap_or("other")
}

impl Metrics {
    pub fn new() -> Self {
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.000_25, 2.0, 17));
        let (requests, durations, jobs) =
            (Family::default(), Family::new_with_constructor(histogram), Gauge::default());
        let mut registry = Registry::with_prefix("sunda");
        registry.register("requests", "Requests answered", requests.clone());
        registry.register("request_duration_seconds", "Time from a request's head to its answer", durations.clone());
        registry.register("jobs", "Requests being compiled now", jobs.clone());
        Self { registry, requests, durations, jobs }
    }

    pub fn count(&self, route: &str, status: StatusCode, time: Duration) {
        let route = ("route", route.to_owned());
        self.durations.get_or_create(&vec![route.clone()]).observe(time.as_secs_f64());
        self.requests.get_or_create(&vec![route, ("status", status.as_str().into())]).inc();
    }

    pub fn begin_job(&self) -> ActiveJob {
        self.jobs.inc();
        ActiveJob(self.jobs.clone())
    }

    pub fn report(&self) -> Response {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a string takes any text");
        ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response()
    }
}
