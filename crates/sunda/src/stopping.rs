//! Ending Java code from outside: some calls by a deadline or a cancellation, or the whole engine.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::time::{Duration, Instant};

use sunda_runtime::{Stop, Termination};

use crate::{Engine, Error};

/// Lets any thread stop the calls that are made under it with [`Engine::cancellable`]. Clones are the same cancellation.
#[derive(Clone, Default)]
pub struct Cancellation(Stop);

impl Cancellation {
    /// Makes those calls, running or yet to come, return [`Error::Cancelled`].
    pub fn cancel(&self) {
        self.0.fire(Termination::Cancelled);
    }
}

impl fmt::Debug for Cancellation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Cancellation").finish_non_exhaustive()
    }
}

/// Any type but a future, which would run only after the limit around its creation had ended.
///
/// For a future the compiler cannot infer `Reason`, and names both implementations:
///
/// ```compile_fail,E0283
/// let engine = sunda::Engine::builder().build().unwrap();
/// let unlimited = engine.with_timeout(std::time::Duration::ZERO, || async { engine.boot() });
/// ```
///
/// ```compile_fail,E0283
/// let engine = sunda::Engine::builder().build().unwrap();
/// let unlimited = engine.cancellable(&sunda::Cancellation::default(), async || engine.boot());
/// ```
pub trait NotFuture<Reason> {}

/// Appears in the compiler's error for a closure that returns a future.
pub enum UseTheAsyncVariantOfThisMethod {}

impl<T> NotFuture<()> for T {}
impl<T: IntoFuture> NotFuture<UseTheAsyncVariantOfThisMethod> for T {}

impl Engine {
    /// Runs `work`. Once the time has passed, its calls on this thread into this engine return [`Error::Timeout`].
    ///
    /// Java cannot catch the stop, and runs no `finally` block for it. It ends loops, recursion, sleeps, waits, and
    /// blocked locks, reads, writes and channels, but not another system call or a Rust closure. Monitors are released,
    /// and a running static initializer fails. Threads that the code started go on.
    ///
    /// The engine stays usable, unless the call was inside a part of the class library that keeps state of its own,
    /// such as [booting](Self::boot) or `System.out`. Later calls then return [`Error::Damaged`].
    ///
    /// A closure that returns a future does not compile; see [`with_timeout_async`](Self::with_timeout_async).
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let engine = sunda::Engine::builder().build()?;
    /// let sleep = engine.function::<(i64,), ()>("java.lang.Thread", "sleep")?;
    /// engine.boot()?;
    /// sleep.call((1,))?;
    /// let outcome = engine.with_timeout(Duration::from_millis(50), || sleep.call((i64::MAX,)));
    /// assert!(matches!(outcome, Err(sunda::Error::Timeout)));
    /// sleep.call((1,))?;
    /// # Ok::<(), sunda::Error>(())
    /// ```
    pub fn with_timeout<T: NotFuture<Reason>, Reason>(&self, timeout: Duration, work: impl FnOnce() -> T) -> T {
        self.run_until(Instant::now().checked_add(timeout), work)
    }

    /// Like [`with_timeout`](Self::with_timeout), for the calls that `future` makes on whichever thread polls it.
    ///
    /// The time runs from the first poll. Nothing else that the future awaits is ended, and tasks that it spawns have
    /// no limit. A call blocks its thread, as always.
    pub async fn with_timeout_async<F: IntoFuture>(&self, timeout: Duration, future: F) -> F::Output {
        let (deadline, mut future) = (Instant::now().checked_add(timeout), pin!(future.into_future()));
        poll_fn(|context| self.run_until(deadline, || future.as_mut().poll(context))).await
    }

    /// Like [`with_timeout`](Self::with_timeout), until some thread cancels.
    pub fn cancellable<T: NotFuture<Reason>, Reason>(
        &self,
        cancellation: &Cancellation,
        work: impl FnOnce() -> T,
    ) -> T {
        self.stoppable(&cancellation.0, work)
    }

    /// Like [`with_timeout_async`](Self::with_timeout_async), until some thread cancels.
    pub async fn cancellable_async<F: IntoFuture>(&self, cancellation: &Cancellation, future: F) -> F::Output {
        let mut future = pin!(future.into_future());
        poll_fn(|context| self.stoppable(&cancellation.0, || future.as_mut().poll(context))).await
    }

    /// A `deadline` of `None` is too far off to represent.
    fn run_until<T>(&self, deadline: Option<Instant>, work: impl FnOnce() -> T) -> T {
        let Some(deadline) = deadline else { return work() };
        let stop = Stop::default();
        if deadline <= Instant::now() {
            stop.fire(Termination::Timeout);
        }
        self.runtime().with_deadline(deadline, &stop, || self.stoppable(&stop, work))
    }

    fn stoppable<T>(&self, stop: &Stop, work: impl FnOnce() -> T) -> T {
        // SAFETY: `work` is the host's, which is never given an `Env`.
        self.enter(|context| context.env.stoppable(stop, || unsafe { context.env.blocking_unchecked(work) }))
    }

    /// Ends the Java code of all threads for good at this time. Calls then return [`Error::Timeout`].
    pub fn expire_at(&self, deadline: Instant) {
        self.runtime().set_deadline(Some(deadline));
    }

    /// Has the thread that ends the engine, as by `System.exit`, call this with the error that calls get from then on.
    /// So a host learns of it even while its own call is stuck in a system call. Only the first observer is kept.
    pub fn on_end(&self, observer: impl Fn(Error) + Send + Sync + 'static) {
        self.runtime().observe_termination(Box::new(move |cause| observer(Error::of_termination(cause))));
    }
}
