//! Which calls the parser inlines. The more often a call runs, the larger its callee may be.

use sunda_parser::CallSite;

/// A body of this size makes no more code than its call does.
const TRIVIAL_BYTES: usize = 12;
const SMALL_BYTES: usize = 40;
const MAX_DEPTH: usize = 14;
/// Trivial bodies nest deeper, up to the limit that bounds the parser's own recursion.
const MAX_TRIVIAL_DEPTH: usize = 24;
/// The adapters of method handles nest deeply, and fold to nothing.
const MAX_FORCED_DEPTH: usize = 40;
const MAX_RECURSION: usize = 3;
const MAX_RECURSIVE_BYTES: usize = 120;
/// How many nodes the graph may have before a call is inlined into it, with profiles and without.
const PROFILED_NODES: usize = 6000;
const UNPROFILED_NODES: usize = 1500;
const RECURSIVE_NODES: usize = 2000;
/// Past this many nodes, a callee has to earn its place: the larger the graph, the more often it must run.
const ROOMY_NODES: f64 = 1000.0;
/// A callee whose own machine code is this small has little behind it, whatever its bytecode calls.
const TINY_CODE_BYTES: u32 = 150;
/// One whose own machine code is larger is hardly slower when called, and takes long to compile again.
const LARGE_CODE_BYTES: u32 = 3000;

pub fn decide(site: &CallSite) -> Result<&'static str, &'static str> {
    match site.hint {
        Some(false) => return Err("the library forbids it"),
        Some(true) if site.depth < MAX_FORCED_DEPTH && site.graph_nodes < 4 * PROFILED_NODES => {
            return Ok("the library asks for it");
        }
        _ => {}
    }
    if site.callee_bytes <= TRIVIAL_BYTES
        && site.recursion == 0
        && site.depth < MAX_TRIVIAL_DEPTH
        && site.graph_nodes < 4 * PROFILED_NODES
    {
        return Ok("it is trivial");
    }
    if site.depth >= MAX_DEPTH {
        return Err("the call is nested too deeply");
    }
    if site.recursion > 0
        && (site.recursion > MAX_RECURSION
            || site.callee_bytes * site.recursion > MAX_RECURSIVE_BYTES
            || !site.is_profiled)
    {
        return Err("it is recursive");
    }
    // A loop repays the cost of its call, and gets better registers in a frame of its own.
    let worth = site.frequency * (1 + site.known_arguments) as f64 / if site.callee_has_loops { 4.0 } else { 1.0 };
    let allowed_bytes = match (site.is_profiled, worth) {
        (_, ..0.01) => return Err("the call is rare"),
        (true, ..0.1) | (false, ..2.0) => SMALL_BYTES,
        (true, ..0.5) | (false, _) => 160,
        (true, _) => 400,
    };
    let is_tiny = site.callee_code_bytes.is_some_and(|bytes| bytes <= TINY_CODE_BYTES);
    let large_code = if site.known_arguments > 0 { 2 * LARGE_CODE_BYTES } else { LARGE_CODE_BYTES };
    if site.is_profiled && !is_tiny && worth < least_worth(site) {
        Err("it is too rare for a graph of this size")
    } else if site.callee_code_bytes.is_some_and(|bytes| bytes > large_code) {
        Err("its own code is large")
    } else if site.callee_bytes > allowed_bytes {
        Err("it is too large for how often it is called")
    } else if site.graph_nodes + 8 * site.callee_bytes > node_budget(site, worth, is_tiny) {
        Err("the graph is large enough")
    } else {
        Ok("it is called often enough")
    }
}

/// What a call must be worth. It grows with the graph, with the callee, and with how often the hottest block runs.
fn least_worth(site: &CallSite) -> f64 {
    let crowding = site.graph_nodes as f64 / ROOMY_NODES - 1.0;
    0.3 * crowding * site.callee_bytes as f64 / SMALL_BYTES as f64 * site.hottest.sqrt()
}

/// Calls are parsed depth first, so recursion leaves room for the others, and those for the small ones.
fn node_budget(site: &CallSite, worth: f64, is_tiny: bool) -> usize {
    match site.recursion {
        _ if !site.is_profiled => UNPROFILED_NODES,
        _ if is_tiny && worth >= 0.1 => 2 * PROFILED_NODES,
        0 if site.callee_bytes <= SMALL_BYTES && worth >= 0.1 => PROFILED_NODES * 3 / 2,
        0 => PROFILED_NODES,
        _ => RECURSIVE_NODES,
    }
}
