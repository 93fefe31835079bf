//! The stack traces of other threads.

use rustc_hash::FxHashMap;
use sunda_runtime::{Env, Object, Result, StackFrame};

use super::record;
use crate::lang::backtrace::{self, ELEMENT};
use crate::support::annotations::is_hidden;
use crate::support::objects::Objects;

natives! {
    "java/lang/Thread" {
        Free "getStackTrace0" => get_stack_trace;
        Free "dumpThreads" => get_stack_traces;
    }
}

/// The frames of each thread at one instant. `None` for a thread that is not alive.
fn collect_frames(env: &Env, threads: &[Object]) -> Result<Vec<Option<Vec<StackFrame>>>> {
    let records = threads.iter().map(|&thread| record(env, thread)).collect::<Result<Vec<_>>>()?;
    let ids = records.iter().flatten().filter_map(|record| record.running.get());
    let mut stacks: FxHashMap<_, _> = ids.map(|running| (running.id, Vec::new())).collect();
    let snapshots = env.inspect_world(|world| world.take_snapshots(|id| stacks.contains_key(&id), usize::MAX));
    stacks.extend(snapshots.into_iter().map(|snapshot| (snapshot.id, snapshot.frames)));
    let mut take = |id| stacks.remove(&id);
    Ok(records
        .iter()
        .map(|it| Some(it.as_ref()?.running.get().and_then(|it| take(it.id)).unwrap_or_default()))
        .collect())
}

pub fn create_elements(env: &Env, frames: impl IntoIterator<Item = StackFrame>) -> Result<Object> {
    env.array(ELEMENT, frames, |frame| {
        let element = env.build(ELEMENT, &[])?;
        backtrace::describe(env, element, frame).map(|()| element)
    })
}

/// Has the frames that an exception's stack trace would have.
fn get_stack_trace(env: &Env, thread: Object) -> Result<Option<Object>> {
    let Some(frames) = collect_frames(env, &[thread])?.remove(0) else { return Ok(None) };
    let visible = frames.into_iter().filter(|frame| !is_hidden(env.runtime(), frame.method));
    create_elements(env, visible.take(backtrace::get_max_depth(env))).map(Some)
}

/// Has all frames, hidden ones too.
fn get_stack_traces(env: &Env, threads: Object) -> Result<Object> {
    let threads = env.elements(Some(threads)).into_iter().map(|it| it.object()).collect::<Result<Vec<_>>>()?;
    env.array(&format!("[L{ELEMENT};"), collect_frames(env, &threads)?, |frames| {
        frames.map(|frames| create_elements(env, frames)).transpose()
    })
}
