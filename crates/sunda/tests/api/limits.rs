use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use sunda::{Cancellation, Tier};

use super::*;

const SOON: Duration = Duration::from_millis(100);

#[test]
fn a_deadline_ends_a_loop_and_frees_its_lock() -> Result<()> {
    for tier in [Tier::Auto, Tier::Baseline, Tier::Opt] {
        let (engine, guest) = start(Engine::builder().tier(tier));
        assert_eq!(engine.with_timeout(Duration::MAX, || call::<(), i32>(&guest, "locked", ()))?, 1);
        assert!(matches!(engine.with_timeout(SOON, || call::<(), ()>(&guest, "spin", ())), Err(Error::Timeout)));
        assert_eq!(thread::spawn(move || call::<(), i32>(&guest, "locked", ())).join().unwrap()?, 1);
    }
    Ok(())
}

#[test]
fn a_cancellation_ends_only_the_calls_under_it() -> Result<()> {
    let (engine, guest) = start(Engine::builder());
    engine.boot()?;
    let (first, second) = (Cancellation::default(), Cancellation::default());
    let wait = |cancellation| engine.cancellable(cancellation, || call::<(), ()>(&guest, "waitForever", ()));
    thread::scope(|scope| {
        let [one, other] = [&first, &second].map(|cancellation| scope.spawn(move || wait(cancellation)));
        thread::sleep(5 * SOON);
        first.cancel();
        assert!(matches!(one.join().unwrap(), Err(Error::Cancelled)) && !other.is_finished());
        second.cancel();
        assert!(matches!(other.join().unwrap(), Err(Error::Cancelled)));
    });
    assert!(matches!(wait(&first), Err(Error::Cancelled)));
    assert_eq!(call::<(), i32>(&guest, "locked", ())?, 1);
    Ok(())
}

#[test]
fn limits_follow_a_future_to_the_thread_that_polls_it() -> Result<()> {
    type Limited<'a> = Pin<&'a mut (dyn Future<Output = Result<()>> + Send)>;
    let ((engine, guest), cancellation) = (start(Engine::builder()), Cancellation::default());
    let spin_at_second_poll = async || {
        let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
        std::future::poll_fn(|_| polls.next().unwrap()).await;
        call::<(), ()>(&guest, "spin", ())
    };
    let poll = |future: Limited<'_>| future.poll(&mut Context::from_waker(Waker::noop()));
    let run_on_two_threads = |mut future: Limited<'_>| {
        assert!(poll(future.as_mut()).is_pending());
        thread::scope(|scope| scope.spawn(|| poll(future)).join().unwrap())
    };
    let outcome = run_on_two_threads(pin!(engine.with_timeout_async(SOON, spin_at_second_poll())));
    assert!(matches!(outcome, Poll::Ready(Err(Error::Timeout))));
    cancellation.cancel();
    let outcome = run_on_two_threads(pin!(engine.cancellable_async(&cancellation, spin_at_second_poll())));
    assert!(matches!(outcome, Poll::Ready(Err(Error::Cancelled))));
    assert_eq!(call::<(), i32>(&guest, "locked", ())?, 1);
    Ok(())
}

#[test]
fn a_deadline_ends_a_blocked_read() -> Result<()> {
    let (engine, guest) = start(Engine::builder());
    engine.boot()?;
    assert!(matches!(
        engine.with_timeout(20 * SOON, || call::<(), ()>(&guest, "readForever", ())),
        Err(Error::Timeout)
    ));
    Ok(())
}

#[test]
fn a_stop_in_collections_and_strings_is_harmless() -> Result<()> {
    let (engine, guest) = start(Engine::builder());
    let tally = guest.function::<(i64,), i32>("tally")?;
    assert_eq!(tally.call((1000,))?, 100);
    for millis in 0..30 {
        let outcome = engine.with_timeout(Duration::from_millis(millis), || tally.call((i64::MAX,)));
        assert!(matches!(outcome, Err(Error::Timeout)), "{outcome:?}");
    }
    assert_eq!(tally.call((1000,))?, 100);
    Ok(())
}

#[test]
fn a_native_may_set_a_deadline_of_its_own() -> Result<()> {
    let (_, guest) = start(Engine::builder());
    guest.method("ask")?.implement(|engine, _: (String, Vec<i32>)| {
        let count = engine.function::<(), ()>("Guest", "countForever")?;
        Ok(i32::from(matches!(engine.with_timeout(SOON, || count.call(())), Err(Error::Timeout))))
    })?;
    assert_eq!([(); 2].map(|()| call::<(), i32>(&guest, "askSafely", ()).unwrap()), [1, 1]);
    Ok(())
}

#[test]
fn a_stop_inside_the_library_retires_the_engine() -> Result<()> {
    let ((engine, guest), cancellation) = (start(Engine::builder()), Cancellation::default());
    let trigger = cancellation.clone();
    guest.method("ask")?.implement(move |_, _: (String, Vec<i32>)| {
        trigger.cancel();
        Ok(0)
    })?;
    assert!(matches!(
        engine.cancellable(&cancellation, || call::<(), ()>(&guest, "spinWhilePrinting", ())),
        Err(Error::Cancelled)
    ));
    assert!(matches!(call::<(), i32>(&guest, "locked", ()), Err(Error::Damaged)));
    Ok(())
}

#[test]
fn exhausted_stack_and_heap_are_survived() -> Result<()> {
    let (_, guest) = start(Engine::builder().max_heap_bytes(8 << 20));
    let exhaust = move || {
        assert_eq!(thrown(call::<(i32,), i32>(&guest, "recurse", (0,))).class, "java.lang.StackOverflowError");
        assert_eq!(thrown(call::<(), ()>(&guest, "hoard", ())).class, "java.lang.OutOfMemoryError");
        call::<(), i32>(&guest, "locked", ())
    };
    assert_eq!(thread::Builder::new().stack_size(512 << 10).spawn(exhaust).unwrap().join().unwrap()?, 1);
    Ok(())
}

#[test]
fn an_exit_ends_the_engine_and_not_the_host() {
    let (_, guest) = start(Engine::builder());
    assert!(matches!(call::<(), ()>(&guest, "quit", ()), Err(Error::Exit(3))));
    assert!(matches!(call::<(), i32>(&guest, "locked", ()), Err(Error::Exit(3))));
}

#[test]
fn threads_are_counted() -> Result<()> {
    let (_, guest) = start(Engine::builder().max_threads(2));
    call::<(i32,), ()>(&guest, "startThreads", (2,))?;
    assert!(thrown(call::<(i32,), ()>(&guest, "startThreads", (1,))).to_string().contains("the host allows 2"));
    Ok(())
}

#[test]
fn a_broken_pipe_does_not_signal_the_host() {
    let (_, guest) = start(Engine::builder());
    // SAFETY: neither action is a handler. No other test writes to a pipe without a reader.
    let earlier = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let outcome = call::<(), ()>(&guest, "breakPipe", ());
    // SAFETY: likewise.
    unsafe { libc::signal(libc::SIGPIPE, earlier) };
    assert_eq!(thrown(outcome).to_string(), "java.io.IOException: Broken pipe");
}

/// No other test of this process installs the handler.
#[test]
fn a_mapped_file_can_shrink_only_once_its_faults_are_handled() -> Result<()> {
    let ((engine, guest), file) = (start(Engine::builder().grant_files()), tempfile::NamedTempFile::new().unwrap());
    let path = file.path().to_str().unwrap();
    let set_length = |length| call::<(&str, i64), ()>(&guest, "setLength", (path, length));
    call::<(&str,), ()>(&guest, "map", (path,))?;
    set_length(4097)?;
    assert_eq!(thrown(set_length(4096)).class, "java.io.IOException");
    let overwritten = engine.function::<(&str,), sunda::Object>("java.io.FileOutputStream", "<init>")?.call((path,));
    assert!(thrown(overwritten).to_string().contains("busy"));
    assert_eq!(call::<(), i32>(&guest, "readMapping", ())?, 0);

    Engine::handle_mapping_faults();
    set_length(0)?;
    assert_eq!(thrown(call::<(), i32>(&guest, "readMapping", ())).class, "java.lang.InternalError");
    assert_eq!(call::<(), i32>(&guest, "locked", ())?, 1);
    Ok(())
}
