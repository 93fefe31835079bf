//! `sunda serve`: the compiler as a stateless HTTP service.
//!
//! Each request gets an engine of its own, which holds only the submitted classes and never runs them. A request keeps
//! its place among the admitted until its work has really ended, so the limits bound memory even after a time-out.

mod connections;
mod metrics;
mod problem;
mod query;
mod source;
mod work;

use std::net::{IpAddr, SocketAddr};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use http_body_util::BodyExt;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tokio::sync::{Semaphore, oneshot};

use crate::arguments::options::{Options, Serve};
use crate::engine::launch;
use crate::process::failure::{Failure, Result, print};
use connections::Limits;
use metrics::Metrics;
use problem::Problem;
use query::{Query, Route};
use work::Job;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);
const STACK_BYTES: usize = 16 << 20;
/// A client that is still sending cannot read its refusal, so this much of an unwanted body is read and dropped.
const DRAINED_BYTES: u64 = 256 << 20;
const POLICY: &str = "default-src 'none'; connect-src 'self'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; \
    frame-ancestors 'none'";

struct Service {
    settings: Serve,
    token: String,
    jdk: Option<PathBuf>,
    timeout: Duration,
    /// The requests that work or wait, and those that work.
    admitted: Arc<Semaphore>,
    working: Arc<Semaphore>,
    metrics: Metrics,
}

type Shared = State<Arc<Service>>;

pub fn serve(options: &Options, settings: Serve) -> Result<i32> {
    let failed = |cause: &dyn std::fmt::Display| Failure::input(format!("cannot start the service: {cause}"));
    launch::start_log(options)?;
    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(|cause| failed(&cause))?;
    let processors = || thread::available_parallelism().map_or(1, NonZero::get);
    let jobs = settings.jobs.map_or_else(processors, |jobs| jobs.get().into());
    let service = Arc::new(Service {
        token: format!("{:032x}", u128::from_le_bytes(secret)),
        jdk: sunda_classpath::Jdk::find(options.jdk.as_deref())?.map(|jdk| jdk.home().to_owned()),
        timeout: options.timeout.unwrap_or(DEFAULT_TIMEOUT).min(MAX_TIMEOUT),
        admitted: Arc::new(Semaphore::new(jobs + usize::from(settings.queue))),
        working: Arc::new(Semaphore::new(jobs)),
        metrics: Metrics::new(),
        settings,
    });
    let signals = Signals::new([SIGINT, SIGTERM]).map_err(|cause| failed(&cause))?;
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().max_blocking_threads(jobs).thread_stack_size(STACK_BYTES).build();
    runtime.map_err(|cause| failed(&cause))?.block_on(listen(service, signals))
}

/// Serves until a signal comes.
async fn listen(service: Arc<Service>, mut signals: Signals) -> Result<i32> {
    let wanted = SocketAddr::new(service.settings.address, service.settings.port);
    let failed = |cause| Failure::input(format!("cannot listen on {wanted}: {cause}"));
    let listener = tokio::net::TcpListener::bind(wanted).await.map_err(failed)?;
    print(&format!("http://{}/?token={}\n", listener.local_addr().map_err(failed)?, service.token))?;

    let (signalled, signal) = oneshot::channel();
    let listener_thread = thread::Builder::new().spawn(move || signalled.send(signals.forever().next()));
    listener_thread.map_err(|cause| Failure::input(format!("cannot start the thread for signals: {cause}")))?;
    let Serve { max_connections, idle_timeout, .. } = service.settings;
    let limits =
        Limits { connections: max_connections.get(), idle: idle_timeout.min(MAX_TIMEOUT), request: service.timeout };
    connections::serve(listener, routes(service), limits, signal).await;
    Ok(0)
}

fn routes(service: Arc<Service>) -> Router {
    let unknown = Problem::new(StatusCode::NOT_FOUND, "not_found", "there is no such path; /openapi.json lists them");
    let wrong = Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "the path takes another method");
    Router::new()
        .route("/", get(Html(include_str!("playground.html"))))
        .route("/healthz", get("ok\n"))
        .route("/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"))))
        .route("/metrics", get(async |State(service): Shared| service.metrics.report()))
        .route("/v1/compile", post(|State(service): Shared, request| answer(service, Route::Compile, request)))
        .route("/v1/graph", post(|State(service): Shared, request| answer(service, Route::Graph, request)))
        .fallback(unknown)
        .method_not_allowed_fallback(wrong)
        .layer(middleware::from_fn_with_state(service.clone(), guard))
        .with_state(service)
}

/// What every request passes through: the check of its host, and the headers and metrics of its answer.
async fn guard(State(service): Shared, request: Request, next: Next) -> Response {
    let (start, route) = (Instant::now(), metrics::route(request.uri().path()));
    let host = request.headers().get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let mut response = match host.is_some_and(|host| is_own_host(&service.settings, host.host())) {
        true => next.run(request).await,
        false => {
            let message = "the Host header names no address of this service; see --allow-host";
            Problem::new(StatusCode::FORBIDDEN, "wrong_host", message).into_response()
        }
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    service.metrics.count(route, response.status(), start.elapsed());
    response
}

/// A page on another site can make its own name lead here, but cannot leave that name out of the header.
fn is_own_host(settings: &Serve, host: &str) -> bool {
    let is_listed = |name: &str| name.eq_ignore_ascii_case(host);
    let is_own =
        |address: IpAddr| address.is_loopback() || address == settings.address || settings.address.is_unspecified();
    is_listed("localhost")
        || settings.allow_host.iter().any(|name| is_listed(name))
        || host.trim_matches(['[', ']']).parse().is_ok_and(is_own)
}

async fn answer(service: Arc<Service>, route: Route, request: Request) -> Response {
    let (deadline, (head, mut body)) = (Instant::now() + service.timeout, request.into_parts());
    let attempt = async {
        let credentials =
            head.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let token =
            credentials.filter(|parts| parts.0.eq_ignore_ascii_case("bearer")).map_or("", |parts| parts.1.trim());
        if !constant_time_eq::constant_time_eq(token.as_bytes(), service.token.as_bytes()) {
            let message = "send the token of the service's URL as `Authorization: Bearer TOKEN`";
            return Err(Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", message));
        }
        let query = Query::parse(route, head.uri.query().unwrap_or_default())?;
        let busy = || Problem::new(StatusCode::SERVICE_UNAVAILABLE, "busy", "too many requests are being worked on");
        let place = service.admitted.clone().try_acquire_owned().map_err(|_| busy())?;
        let body = read(&mut body, service.settings.max_body_bytes).await?;
        let turn = service.working.clone().acquire_owned().await.map_err(|_| busy())?;
        let is_source =
            head.headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/x-java"));
        let (job, active) =
            (Job { query, body, is_source, jdk: service.jdk.clone(), deadline }, service.metrics.begin_job());
        let outcome = tokio::task::spawn_blocking(move || {
            let _held = (place, turn, active);
            job.run()
        });
        let message = "the compiler panicked, which is a bug in Sunda";
        outcome.await.map_err(|_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", message))?
    };
    match tokio::time::timeout_at(deadline.into(), attempt).await {
        Ok(Ok((kind, document))) => ([(header::CONTENT_TYPE, kind)], document).into_response(),
        Ok(Err(problem)) if Instant::now() < deadline => {
            _ = tokio::time::timeout_at(deadline.into(), take(&mut body, DRAINED_BYTES, |_| {})).await;
            problem.into_response()
        }
        _ => Problem::timeout().into_response(),
    }
}

async fn read(body: &mut Body, limit: u64) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    take(body, limit, |data| bytes.extend_from_slice(data)).await.map(|()| bytes)
}

/// Hands over the body piece by piece, up to a limit.
async fn take(body: &mut Body, limit: u64, mut keep: impl FnMut(&[u8])) -> Result<(), Problem> {
    let mut total = 0;
    loop {
        if total + axum::body::HttpBody::size_hint(body).lower().min(limit + 1) > limit {
            return Err(Problem::too_large(format!("the body has more than {limit} bytes")));
        }
        let Some(frame) = body.frame().await else { return Ok(()) };
        let frame = frame.map_err(|cause| Problem::bad("bad_body", format!("cannot read the body: {cause}")))?;
        if let Some(data) = frame.data_ref() {
            total += data.len() as u64;
            keep(data);
        }
    }
}
