use std::io::Read;
use std::process::Command;
use std::time::{Duration, Instant};

use super::*;

fn start_operator(builder: EngineBuilder) -> (Engine, Class) {
    let (engine, _) = start(builder.tier(sunda::Tier::Baseline));
    let operator = engine.class("Operator").unwrap();
    (engine, operator)
}

/// A zombie is listed in `/proc` too.
fn wait_until_reaped(pid: i64) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while Path::new(&format!("/proc/{pid}")).exists() {
        assert!(Instant::now() < deadline, "process {pid} was not reaped");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn kill_child(pid: i64) {
    // SAFETY: the call takes no pointer.
    assert_eq!(unsafe { libc::kill(pid as i32, libc::SIGKILL) }, 0);
}

#[test]
fn processes_and_watching_are_denied_by_default() {
    let (_, operator) = start_operator(Engine::builder());
    for operation in ["start", "parent", "children", "info", "watch"] {
        let exception = thrown(call::<(&str,), ()>(&operator, "useHandles", (operation,)));
        assert_eq!(exception.class, "java.lang.SecurityException", "{operation}");
    }
}

#[test]
fn a_child_inherits_only_the_streams_and_variables_of_its_engine() -> Result<()> {
    let [(output, to_output), (errors, to_errors)] = [(); 2].map(|()| std::io::pipe().unwrap());
    let builder = Engine::builder().grant_processes().stdin("input\n".as_bytes()).stdout(to_output).stderr(to_errors);
    let (engine, operator) = start_operator(builder);
    // SAFETY: the calls take no pointer. The duplicate is not closed on exec.
    let stray_descriptor = unsafe { libc::dup(2) };
    let script = "cat; ls /proc/$$/fd; echo \"[$CARGO_MANIFEST_DIR]\" >&2; exit 3";
    assert_eq!(call::<(&str,), i32>(&operator, "runInherited", (script,))?, 3);
    // SAFETY: as above.
    assert_eq!(unsafe { libc::close(stray_descriptor) }, 0);
    // SAFETY: zeros are an empty set, and the mask belongs to this test's thread.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigaddset(&mut signals, libc::SIGUSR1);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
    }
    let script = "exec grep -q '^SigBlk:.0*$' /proc/self/status";
    assert_eq!(call::<(&str,), i32>(&operator, "runInherited", (script,))?, 0);
    drop((engine, operator));
    let texts = [output, errors].map(|mut pipe| {
        let mut text = String::new();
        pipe.read_to_string(&mut text).map(|_| text).unwrap()
    });
    assert_eq!(texts, ["input\n0\n1\n2\n", "[]\n"]);
    Ok(())
}

#[test]
fn timeouts_end_waits_and_writes_and_only_the_engines_children_are_reaped() {
    let mut own_child = Command::new("sh").args(["-c", "exit 5"]).spawn().unwrap();
    run_children_with_timeouts().unwrap();
    assert_eq!(own_child.wait().unwrap().code(), Some(5));
}

fn run_children_with_timeouts() -> Result<()> {
    let (engine, operator) = start_operator(Engine::builder().grant_processes());
    let run_briefly =
        |method| engine.with_timeout(Duration::from_millis(300), || call::<(), ()>(&operator, method, ()));
    let wait = operator.function::<(), i32>("waitForChild")?;
    // The first wait initializes classes, which a timeout must not interrupt.
    call::<(&str,), i64>(&operator, "start", ("sleep 0.2",))?;
    assert_eq!(wait.call(())?, 0);

    let pid = call::<(&str,), i64>(&operator, "start", ("exec sleep 1000",))?;
    assert!(matches!(engine.with_timeout(Duration::from_millis(100), || wait.call(())), Err(Error::Timeout)));
    kill_child(pid);
    assert_eq!(wait.call(())?, 137);

    let pid = call::<(&str,), i64>(&operator, "start", ("exec sleep 1000",))?;
    assert!(matches!(run_briefly("fillPipe"), Err(Error::Timeout)));
    drop((wait, operator, engine));
    kill_child(pid);
    wait_until_reaped(pid);
    Ok(())
}
