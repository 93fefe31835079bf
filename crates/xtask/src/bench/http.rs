//! The JDK's HTTP server on loopback, under the load of clients that each keep one request in flight.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::{COLD_RUNS, Options};
use crate::sunda::Sunda;
use crate::workspace;

/// The filter that selects this benchmark.
pub const NAME: &str = "http";
const SERVER_CLASS: &str = "GreetingServer";
const CONNECTION_COUNT: usize = 16;
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
const REQUEST: &[u8] = b"GET /greeting?world HTTP/1.1\r\nHost: localhost\r\n\r\n";
const EXPECTED_STATUS: &[u8] = b"HTTP/1.1 200 ";
const EXPECTED_ENDING: &[u8] = b"\r\n\r\nHello, world!";

/// A server process, which is killed on drop.
struct Server {
    process: Child,
    port: u16,
}

impl Server {
    fn start(command: &mut Command) -> Result<Self> {
        let mut server = Self { process: command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?, port: 0 };
        let mut line = String::new();
        BufReader::new(server.process.stdout.as_mut().expect("it is piped")).read_line(&mut line)?;
        server.port = line.trim().parse().with_context(|| format!("the server printed {line:?}, not its port"))?;
        Ok(server)
    }

    fn open_connection(&self) -> Result<TcpStream> {
        let connection = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?;
        connection.set_nodelay(true)?;
        connection.set_read_timeout(Some(RESPONSE_TIMEOUT))?;
        Ok(connection)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// Sends a request and checks its response.
fn exchange_request(connection: &mut TcpStream) -> Result<()> {
    connection.write_all(REQUEST)?;
    let (mut response, mut length) = ([0; 1024], 0);
    while !response[..length].ends_with(EXPECTED_ENDING) {
        let count = connection.read(&mut response[length..])?;
        length += count;
        let is_valid =
            count > 0 && response.iter().take(length).zip(EXPECTED_STATUS).all(|(left, right)| left == right);
        ensure!(is_valid, "wrong response {:?}", String::from_utf8_lossy(&response[..length]));
    }
    Ok(())
}

/// The median time from starting the process to the end of its first response.
fn measure_first_response(command: &mut Command) -> Result<Duration> {
    let mut times = [Duration::ZERO; COLD_RUNS];
    for time in &mut times {
        let start = Instant::now();
        let server = Server::start(command)?;
        exchange_request(&mut server.open_connection()?)?;
        *time = start.elapsed();
    }
    times.sort();
    Ok(times[COLD_RUNS / 2])
}

/// The sorted latencies of the requests that start within `duration`, after a warm-up of the same length.
fn measure_latencies(command: &mut Command, duration: Duration) -> Result<Vec<Duration>> {
    let server = Server::start(command)?;
    let warm_up_end = Instant::now() + duration;
    let run_client = || -> Result<Vec<Duration>> {
        let (mut connection, mut latencies) = (server.open_connection()?, Vec::new());
        while let Some(start) = Some(Instant::now()).filter(|&now| now < warm_up_end + duration) {
            exchange_request(&mut connection)?;
            latencies.extend((start >= warm_up_end).then(|| start.elapsed()));
        }
        Ok(latencies)
    };
    let latencies: Result<Vec<_>> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CONNECTION_COUNT).map(|_| scope.spawn(run_client)).collect();
        clients.into_iter().map(|client| client.join().expect("a client does not panic")).collect()
    });
    let mut latencies = latencies?.concat();
    ensure!(!latencies.is_empty(), "no request started within {duration:?}; raise --warm-up-millis");
    latencies.sort();
    Ok(latencies)
}

/// Returns a heading and a table, with a row for Sunda and for each peer.
pub fn measure_servers(sunda: &Sunda, options: &Options) -> Result<String> {
    let classes = tempfile::tempdir()?;
    sunda.jdk.compile(&[workspace::root().join(format!("crates/xtask/java/{SERVER_CLASS}.java"))], classes.path())?;
    let mut commands = vec![("Sunda", sunda.command("run", &[], classes.path()))];
    for peer in &options.peers {
        let mut command = peer.jdk.tool("java");
        command.arg("-cp").arg(classes.path());
        commands.push((&peer.name, command));
    }
    let mut text = format!(
        "\n### The JDK's HTTP server, with {CONNECTION_COUNT} connections on loopback\n\n\
         | JVM | Requests a second | 99th percentile, ms | First response, ms |\n|---|--:|--:|--:|\n"
    );
    let duration = Duration::from_millis(options.warm_up_millis.into());
    for (name, mut command) in commands {
        command.arg(SERVER_CLASS);
        let first_response = measure_first_response(&mut command).with_context(|| name.to_owned())?;
        let latencies = measure_latencies(&mut command, duration).with_context(|| name.to_owned())?;
        let rate = latencies.len() as f64 / duration.as_secs_f64();
        let [tail, first] = [latencies[latencies.len() * 99 / 100], first_response].map(|it| it.as_secs_f64() * 1e3);
        writeln!(text, "| {name} | {rate:.0} | {tail:.2} | {first:.0} |")?;
    }
    Ok(text)
}
