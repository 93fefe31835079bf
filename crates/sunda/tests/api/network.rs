//! Grants of network access, and limits on sockets. All peers are the tests' own, on loopback.

use std::net::{IpAddr, Ipv4Addr, TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;
use std::time::Duration;

use sunda::{IpNet, Object};

use super::*;

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

fn start_networker(builder: EngineBuilder) -> (Engine, Class) {
    let (engine, _) = start(builder);
    let class = engine.class("Networker").unwrap();
    (engine, class)
}

fn open_listener() -> (TcpListener, u16) {
    let listener = TcpListener::bind((LOOPBACK, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

fn use_endpoint(class: &Class, method: &str, host: &str, port: u16) -> Result<()> {
    call::<(&str, i32), ()>(class, method, (host, port.into()))
}

fn query_network(class: &Class, subject: &str) -> Result<String> {
    call::<(&str,), String>(class, "query", (subject,))
}

#[track_caller]
fn assert_denied<T: std::fmt::Debug>(result: Result<T>, expected: &str) {
    let (actual, prefix) = (thrown(result).to_string(), "java.lang.SecurityException: the host has not granted ");
    assert!(actual.starts_with(&format!("{prefix}{expected}")), "{actual}");
}

#[test]
fn the_network_is_denied_by_default() -> Result<()> {
    let ((_, class), (_listener, port)) = (start_networker(Engine::builder()), open_listener());
    assert_denied(use_endpoint(&class, "connect", "127.0.0.1", port), "network access");
    assert_denied(use_endpoint(&class, "listen", "127.0.0.1", 0), "network access");
    assert_denied(call::<(i32,), i32>(&class, "send", (port.into(),)), "network access");
    assert_denied(query_network(&class, "name"), "resolving localhost");
    assert_denied(query_network(&class, "interface"), "listing network interfaces");
    assert_denied(query_network(&class, "reachability"), "connecting to 127.0.0.1:7");
    assert_denied(query_network(&class, "inherited"), "full network access");
    assert_eq!(query_network(&class, "local host")?, "true");
    Ok(())
}

#[test]
fn a_client_reaches_only_granted_endpoints() -> Result<()> {
    let [(_granted, port), (_other, other_port)] = [(); 2].map(|()| open_listener());
    let [peer, stranger] = [(); 2].map(|()| UdpSocket::bind((LOOPBACK, 0)).unwrap());
    let [peer_port, stranger_port] = [&peer, &stranger].map(|socket| socket.local_addr().unwrap().port());
    let builder = Engine::builder()
        .grant_connecting("127.0.0.0/8".parse::<IpNet>().unwrap(), port..=port)
        .grant_connecting(LOOPBACK, peer_port..=peer_port)
        .grant_resolving("localhost");
    let (_, class) = start_networker(builder);
    for method in ["connect", "connectAsynchronously"] {
        use_endpoint(&class, method, "localhost", port)?;
        let expected = format!("connecting to 127.0.0.1:{other_port}");
        assert_denied(use_endpoint(&class, method, "127.0.0.1", other_port), &expected);
    }
    assert_denied(use_endpoint(&class, "listen", "127.0.0.1", 0), "listening on 127.0.0.1:");
    assert_denied(use_endpoint(&class, "listen", "127.0.0.1", port), &format!("listening on 127.0.0.1:{port}"));

    assert_denied(call::<(i32,), i32>(&class, "send", (stranger_port.into(),)), "connecting to");
    let client = (LOOPBACK, call::<(i32,), i32>(&class, "send", (peer_port.into(),))? as u16);
    assert_eq!(peer.recv(&mut [0; 8]).unwrap(), 1);
    stranger.send_to(b"from the stranger", client).unwrap();
    peer.send_to(b"from the peer", client).unwrap();
    assert_eq!(call::<(), String>(&class, "receive", ())?, "from the peer");
    Ok(())
}

#[test]
fn a_server_listens_only_where_granted_and_within_its_limit() -> Result<()> {
    let builder = Engine::builder().grant_listening(LOOPBACK, 0..=0).grant_network_interfaces().max_open_files(20);
    let ((_, class), (_listener, port)) = (start_networker(builder), open_listener());
    use_endpoint(&class, "listen", "127.0.0.1", 0)?;
    assert_denied(use_endpoint(&class, "listen", "127.0.0.2", 0), "listening on 127.0.0.2:0");
    assert_denied(use_endpoint(&class, "listen", "127.0.0.1", port), "listening on");
    assert_denied(use_endpoint(&class, "connect", "127.0.0.1", port), "connecting to");
    assert_eq!(query_network(&class, "interface")?, "true");
    let outcome = call::<(), String>(&class, "exhaustSockets", ())?;
    let (count, message) = outcome.split_once(' ').unwrap();
    assert!(count.parse().is_ok_and(|count: u32| (10..=20).contains(&count)), "{outcome}");
    assert_eq!(message, "Too many open files");
    Ok(())
}

#[test]
fn unix_sockets_are_granted_by_path_and_raise_no_signal() -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    let get_path = |name: &str| format!("{}/{name}", directory.path().display());
    std::fs::create_dir(get_path("granted")).unwrap();
    let _listeners = ["granted/peer", "other"].map(|name| UnixListener::bind(get_path(name)).unwrap());
    std::os::unix::fs::symlink(get_path("other"), get_path("granted/link")).unwrap();
    let builder =
        Engine::builder().grant_unix_connecting(get_path("granted")).grant_unix_listening(get_path("granted"));
    let (_, class) = start_networker(builder);
    let use_path = |method, name| call::<(&str,), ()>(&class, method, (&get_path(name),));
    use_path("connectUnix", "granted/peer")?;
    use_path("listenUnix", "granted/own")?;
    for name in ["other", "granted/../other", "granted/link"] {
        assert_denied(use_path("connectUnix", name), &format!("connecting to {}", get_path(name)));
    }
    assert_denied(use_path("listenUnix", "own"), "listening on");

    // Rust programs ignore SIGPIPE, but it stays pending while it is blocked.
    let read_pending_signals = || {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("SigPnd:")).unwrap().trim(), 16).unwrap()
    };
    // SAFETY: the set is plain bits, and the call changes only this thread's mask.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigaddset(&mut signals, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
    }
    let messages = call::<(&str,), String>(&class, "writeToClosedPeer", (&get_path("granted/closing"),))?;
    assert_eq!((&*messages, read_pending_signals()), ("Broken pipe, Broken pipe", 0));
    Ok(())
}

#[test]
fn a_timeout_ends_each_blocked_call() -> Result<()> {
    let (_listener, port) = open_listener();
    let check_operation = |name: &str| {
        let (engine, class) = start_networker(Engine::builder().grant_network());
        let operation = call::<(&str, i32), Object>(&class, "prepareBlocking", (name, port.into())).unwrap();
        let run = || call::<(&Object,), ()>(&class, "runBlocking", (&operation,));
        let outcome = engine.with_timeout(Duration::from_millis(300), run);
        assert!(matches!(outcome, Err(Error::Timeout)), "{name}: {outcome:?}");
    };
    std::thread::scope(|scope| {
        for name in ["accept", "connect", "read", "write", "receive", "select", "linger"] {
            scope.spawn(move || check_operation(name));
        }
    });
    Ok(())
}
