//! `ProcessBuilder.start`: the arguments, the environment and the standard streams of a new child.

use std::ffi::CStr;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;

use sunda_runtime::{Env, Object, Result, Throw};

use super::spawning::SpawnRequest;
use super::{children, relays, signals};
use crate::io::counted::CountedDescriptor;
use crate::io::describe_error;
use crate::support::objects::Objects;

/// In the array of descriptors, a request for a pipe, and afterwards a stream that has none.
const NO_DESCRIPTOR: i32 = -1;

natives! {
    "java/lang/ProcessImpl" {
        Free "init" () => ();
        ChildProcesses "forkAndExec" (
            env, _: (), _: (), _: (), program: Object, arguments: Object, _: (), variables: Option<Object>, _: (),
            directory: Option<Object>, descriptors: Object, merges_errors: bool
        ) => {
            let copy_bytes = |array| bytemuck::cast_slice(&env.array_to_vec::<i8>(array)).to_vec();
            let (program, arguments) = (copy_bytes(program), copy_bytes(arguments));
            let variables = variables.map_or_else(|| copy_environment(env), copy_bytes);
            let directory = directory.map(copy_bytes);
            let mut request = SpawnRequest {
                program: split_strings(&program).next().unwrap_or_default(),
                arguments: split_strings(&arguments).collect(),
                variables: split_strings(&variables).collect(),
                directory: directory.as_deref().and_then(|block| split_strings(block).next()),
                streams: [NO_DESCRIPTOR; 3],
            };
            env.read_array(descriptors, 0, &mut request.streams);
            let (pid, pipes) = start_child(env, request, merges_errors).or_else(|error| throw_error(env, &error))?;
            env.write_array(descriptors, 0, &pipes);
            pid
        };
    }
}

/// Splits a block of C strings.
fn split_strings(block: &[u8]) -> impl Iterator<Item = &CStr> {
    block.split_inclusive(|&byte| byte == 0).filter_map(|bytes| CStr::from_bytes_with_nul(bytes).ok())
}

/// Returns the variables that the engine sees, as a block of C strings.
fn copy_environment(env: &Env) -> Vec<u8> {
    let variables = std::env::vars_os().filter(|_| !env.library().config.confinement.hides_environment);
    variables.flat_map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat()).collect()
}

/// Returns the child's process id, and the parent's end of each pipe that `request` asks for.
fn start_child(env: &Env, mut request: SpawnRequest, merges_errors: bool) -> io::Result<(i32, [i32; 3])> {
    signals::retain_exit_statuses(env)?;
    let has_host_streams = env.library().config.confinement.streams.is_some();
    let (mut parent_ends, mut child_ends, mut output_relays) = ([None, None, None], Vec::new(), Vec::new());
    for (index, stream) in request.streams.iter_mut().enumerate() {
        let needs_relay = has_host_streams && (0..=2).contains(stream);
        if *stream != NO_DESCRIPTOR && !needs_relay {
            continue;
        }
        let (reader, writer) = CountedDescriptor::create_pipe(env)?;
        let (parent_end, child_end) = if index == 0 { (writer, reader) } else { (reader, writer) };
        match (needs_relay, index) {
            (false, _) => parent_ends[index] = Some(parent_end),
            (true, 0) => relays::start_input_relay(env, parent_end)?,
            (true, _) => output_relays.push(relays::OutputRelay::start(env, parent_end, *stream)?),
        }
        *stream = child_end.as_raw_fd();
        child_ends.push(child_end);
    }
    if merges_errors {
        request.streams[2] = request.streams[1];
    }
    let pid = env.blocking(|| request.spawn())?;
    children::register_child(env, pid, output_relays);
    Ok((pid.as_raw_pid(), parent_ends.map(|end| end.map_or(NO_DESCRIPTOR, |end| end.pass_to_java(env)))))
}

fn throw_error<T>(env: &Env, error: &io::Error) -> Result<T> {
    let text = describe_error(env, error)?;
    let message = match (error.raw_os_error(), env.release()) {
        (None, _) => text,
        (Some(number), ..21) => format!("error={number}, {text}"),
        (Some(number), _) => format!("Exec failed, error: {number} ({text}) "),
    };
    Err(Throw::new("java/io/IOException", message))
}
