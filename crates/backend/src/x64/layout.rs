//! The order of blocks in the code: likely paths fall through, rare ones come last, and a loop ends with its exit test.

use sunda_ir::{BlockId, ControlFlow, StructuredGraph, Table};

/// The side of a split that is taken less often than this moves out of the way.
const RARE: f64 = 0.15;

pub fn lay_out(graph: &StructuredGraph<'_>, flow: &ControlFlow) -> Vec<BlockId> {
    // How many rare turns it takes to get to each block.
    let mut levels = Table::filled(graph.block_count(), 0u32);
    for &block in &flow.order[1..] {
        levels[block] = match *graph.block(block).predecessors.as_slice() {
            [split] => {
                let left = flow.loops_around(split).take_while(|&id| !flow.contains(id, block)).last();
                let origin = left.map_or(split, |id| flow.loops[id].entry);
                let siblings = graph.block(split).successors.len().max(2) as f64;
                levels[origin] + u32::from(flow.frequency(block) * siblings < 2.0 * RARE * flow.frequency(origin))
            }
            ref merged => merged
                .iter()
                .filter(|&&from| flow.index(from) < flow.index(block))
                .map(|&from| levels[from])
                .min()
                .unwrap_or(0),
        };
    }
    let mut order = flow.order.clone();
    order.sort_by_key(|&block| levels[block]);

    let mut places = Table::filled(graph.block_count(), 0);
    order.iter().enumerate().for_each(|(place, &block)| places[block] = place);
    for id in flow.loops.ids() {
        let found = &flow.loops[id];
        let start = places[found.header];
        let length = order[start..]
            .iter()
            .take_while(|&&block| flow.contains(id, block) && levels[block] == levels[found.header])
            .count();
        let body = &mut order[start..start + length];
        let exit_frequency = |block: BlockId| {
            let successors = &graph.block(block).successors;
            let is_test = flow.loop_of(block) == id && graph.op(graph.block(block).terminator) == sunda_ir::Op::Branch;
            successors
                .iter()
                .find(|&&successor| is_test && !flow.contains(id, successor))
                .map(|&exit| flow.frequency(exit))
        };
        // Only a test that nearly every iteration makes saves the jump back.
        let tests =
            body.iter().enumerate().filter(|&(_, &block)| flow.frequency(block) > 0.7 * flow.frequency(found.header));
        let best = tests
            .filter_map(|(place, &block)| Some((place, exit_frequency(block)?)))
            .max_by(|x, y| x.1.total_cmp(&y.1));
        if let Some((place, _)) = best.filter(|_| body.last() == Some(&found.latch)) {
            body.rotate_left(place + 1);
        }
    }
    order
}
