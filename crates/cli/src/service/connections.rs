//! Accepting connections. Only so many are open at once, and none stays open for long without being of use.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use futures_util::future::{Either, select};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;

/// After this a connection takes no new request. It bounds a client that does not read its answers.
const LIFETIME: Duration = Duration::from_secs(300);

#[derive(Clone, Copy)]
pub struct Limits {
    pub connections: u16,
    /// For a request's head, from the start of the connection or from its last answer.
    pub idle: Duration,
    /// From a request's head to its answer.
    pub request: Duration,
}

/// Serves until `stop` is ready, and then until the requests that had begun are answered or out of time.
pub async fn serve(mut listener: TcpListener, routes: Router, limits: Limits, stop: impl Future) {
    let (places, (stopped, stopping)) = (Arc::new(Semaphore::new(limits.connections.into())), watch::channel(()));
    let accept = async {
        // Clients that find no place wait in the kernel's queue.
        while let Ok(place) = places.clone().acquire_owned().await {
            let (stream, _) = Listener::accept(&mut listener).await;
            let conversation = converse(stream, routes.clone(), limits, stopping.clone());
            tokio::spawn(async move {
                conversation.await;
                drop(place);
            });
        }
    };
    select(pin!(accept), pin!(stop)).await;
    drop((listener, stopped));
    _ = timeout(limits.request, places.acquire_many(limits.connections.into())).await;
}

async fn converse(stream: TcpStream, routes: Router, limits: Limits, mut stopping: watch::Receiver<()>) {
    _ = stream.set_nodelay(true);
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(limits.idle);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)));
    if let Either::Right(_) = select(connection.as_mut(), pin!(timeout(LIFETIME, stopping.changed()))).await {
        connection.as_mut().graceful_shutdown();
        _ = timeout(limits.idle + limits.request, connection).await;
    }
}
