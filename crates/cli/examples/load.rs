//! Starts `sunda serve` and sends it a mix of good and bad requests, printing its memory, throughput and latency.
//!
//! ```sh
//! cargo run --release --example load -- target/release/sunda fixtures/examples/Vectors.class dot 100000
//! ```

use std::error::Error;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

const CLIENTS: usize = 4;

struct Kind {
    name: &'static str,
    request: Vec<u8>,
    status: &'static str,
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, sunda, class, method, count] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: load SUNDA FILE.class METHOD COUNT".into());
    };
    let (class, count) = (fs::read(class)?, count.parse()?);
    let mut service = Command::new(sunda).args(["serve", "--port", "0"]).stdout(Stdio::piped()).spawn()?;
    let mut url = String::new();
    BufReader::new(service.stdout.take().ok_or("no output")?).read_line(&mut url)?;
    let (address, token) = url.trim().trim_start_matches("http://").split_once("/?token=").ok_or("no URL")?;
    let kind = |name, path: &str, token: &str, body: &[u8], status| {
        let head = format!("Host: {address}\r\nAuthorization: Bearer {token}\r\nContent-Length: {}", body.len());
        Kind {
            name,
            request: [format!("POST /v1/{path} HTTP/1.1\r\n{head}\r\n\r\n").as_bytes(), body].concat(),
            status,
        }
    };
    let kinds = [
        kind("listing", &format!("compile?method={method}"), token, &class, "200"),
        kind("remarks", &format!("compile?method={method}&explain"), token, &class, "200"),
        kind("graph", &format!("graph?method={method}"), token, &class, "200"),
        kind("explorer", &format!("graph?method={method}&format=html"), token, &class, "200"),
        kind("absent method", "graph?method=absent", token, &class, "400"),
        kind("broken class", "compile", token, &class[..class.len() / 2], "400"),
        kind("refused option", "compile?profile", token, &class, "400"),
        kind("wrong token", "compile", "0", &class, "401"),
    ];
    let (next, start, process) = (AtomicUsize::new(0), Instant::now(), service.id());
    let times = thread::scope(|scope| {
        let clients = [(); CLIENTS].map(|()| scope.spawn(|| client(address, &kinds, &next, count, process)));
        clients.map(|client| client.join().expect("a client does not panic"))
    });
    let seconds = start.elapsed().as_secs_f64();
    service.kill().and_then(|()| service.wait())?;
    let times = times.into_iter().collect::<io::Result<Vec<_>>>()?.concat();
    println!("{count} requests in {seconds:.1} s: {:.0} a second", count as f64 / seconds);
    for Kind { name, .. } in kinds {
        let mut own: Vec<_> = times.iter().filter(|time| time.0 == name).map(|time| time.1).collect();
        own.sort();
        let [median, tail] = [50, 99].map(|percent| own.get(own.len() * percent / 100).copied().unwrap_or_default());
        println!("{name:16} median {median:9.2?}   99th percentile {tail:9.2?}");
    }
    Ok(())
}

/// Takes requests from the shared count, on one connection, and returns the time of each.
fn client(
    address: &str,
    kinds: &[Kind],
    next: &AtomicUsize,
    count: usize,
    process: u32,
) -> io::Result<Vec<(&'static str, Duration)>> {
    let (mut stream, mut times) = (BufReader::new(TcpStream::connect(address)?), Vec::new());
    for number in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&number| number < count) {
        let (kind, start) = (&kinds[number % kinds.len()], Instant::now());
        stream.get_mut().write_all(&kind.request)?;
        let head: Vec<_> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        if !head.first().is_some_and(|line| line.contains(kind.status)) {
            return Err(io::Error::other(format!("{}: {head:?}", kind.name)));
        }
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        io::copy(&mut stream.by_ref().take(length.unwrap_or(0)), &mut io::sink())?;
        times.push((kind.name, start.elapsed()));
        if (number + 1) % count.div_ceil(10) == 0 {
            let status = fs::read_to_string(format!("/proc/{process}/status"))?;
            let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or_default();
            println!("after {:6}: {} resident", number + 1, resident.trim());
        }
    }
    Ok(times)
}
