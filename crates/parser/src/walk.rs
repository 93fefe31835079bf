//! The walk over one method's blocks, in reverse postorder. A block is parsed once, from all the paths that reach it;
//! in specialized code, once for each context.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use sunda_bytecode::{self as bytecode, BlockKind};
use sunda_ir::{BlockId, NodeId, Op, Stamp};
use sunda_meta::CompileError;

use crate::frame::{Path, Paths};
use crate::parser::{BytecodeParser, Parsed, Stop};

/// In specialized code each path gets its own copy of a block that returns, if the block is no longer than this.
const MAX_COPIED_RETURN_BYTES: u32 = 32;

/// The most contexts in which a block is parsed for one pass through the loops around it.
const MAX_CONTEXTS: usize = 64;

/// A loop whose back edges are still to come.
pub struct OpenLoop {
    header: bytecode::BlockId,
    block: BlockId,
    /// Each with its slot.
    phis: Vec<(usize, NodeId)>,
}

fn concluded(outcome: Parsed) -> Result<(), CompileError> {
    if let Err(Stop::Error(error)) = outcome { Err(error) } else { Ok(()) }
}

impl BytecodeParser<'_, '_> {
    /// Parses the blocks with these numbers, which hold only whole loops.
    pub fn parse_blocks(&mut self, numbers: RangeInclusive<u32>) -> Result<(), CompileError> {
        let (blocks, outer_loops, mut next) = (&self.method.blocks, self.loops.len(), *numbers.start());
        while next <= *numbers.end() && !self.is_in_vain() {
            let id = bytecode::BlockId(next);
            let last = match blocks[id].loop_end {
                None if self.incoming[id.index()].is_empty() => id,
                Some(end) if self.is_staged && self.expand_loop(id)? => end,
                _ => self.parse_block(id).map(|()| id)?,
            };
            while self.loops.len() > outer_loops
                && let Some(open) = self.loops.pop_if(|open| blocks[open.header].loop_end == Some(last))
            {
                self.close_loop(open);
            }
            next = last.0 + 1;
        }
        Ok(())
    }

    /// Parses a loop's body once from the current path. Its back edges are left as the paths to its header.
    pub fn parse_iteration(&mut self, header: bytecode::BlockId) -> Result<(), CompileError> {
        concluded(self.parse_path(header, false))?;
        self.parse_blocks(header.0 + 1..=self.method.blocks[header].loop_end.expect("it is a header").0)
    }

    fn parse_block(&mut self, id: bytecode::BlockId) -> Result<(), CompileError> {
        let (paths, block) = (std::mem::take(&mut self.incoming[id.index()]), &self.method.blocks[id]);
        if !self.is_staged || paths.len() < 2 || block.is_loop_header() {
            return self.parse_merged(id, paths);
        }
        let is_short_return = matches!(block.kind, BlockKind::Code { start, end } if end - start <= MAX_COPIED_RETURN_BYTES)
            && self.method.blocks.successors(id).is_empty()
            && !self.method.only_throws[id.index()];
        if is_short_return && block.forward_edges == 1 {
            return paths.into_iter().try_for_each(|path| self.parse_merged(id, smallvec::SmallVec::from([path])));
        }
        let mut contexts = BTreeMap::<_, Paths>::new();
        for path in paths {
            contexts.entry(self.context(&path, self.expansions.len())).or_default().push(path);
        }
        // Tests that follow one another could double the contexts each time.
        if contexts.len() > MAX_CONTEXTS {
            return self.parse_merged(id, contexts.into_values().flatten().collect());
        }
        contexts.into_values().try_for_each(|paths| self.parse_merged(id, paths))
    }

    fn parse_merged(&mut self, id: bytecode::BlockId, paths: Paths) -> Result<(), CompileError> {
        let Some(path) = self.merge(paths) else { return Ok(()) };
        self.path = path;
        concluded(self.parse_path(id, self.method.blocks[id].is_loop_header()))
    }

    /// Joins paths. They keep a restart state that they share in specialized code, or if it is their caller's: a later
    /// one would need what they have computed, such as the result of a comparison, though nothing else does.
    pub fn merge(&mut self, mut paths: Paths) -> Option<Path> {
        if paths.len() < 2 {
            return paths.pop();
        }
        let restart = paths[0].restart;
        let is_kept = (self.is_staged || restart == self.caller.restart)
            && restart.is_some()
            && paths.iter().all(|path| path.restart == restart);
        let mut path = Path::merge(self.graph(), paths)?;
        if is_kept {
            path.restart = restart;
            if self.phase.needs_checkpoints {
                self.graph().append(path.block, Op::Checkpoint, &[restart], Stamp::Void);
            }
        }
        Some(path)
    }

    pub fn start_block(&mut self, id: bytecode::BlockId) {
        self.current = id;
        if let BlockKind::Code { start, .. } = self.method.blocks[id].kind {
            self.start_instruction(start);
        }
    }

    fn parse_path(&mut self, id: bytecode::BlockId, starts_loop: bool) -> Parsed {
        self.start_block(id);
        if starts_loop {
            self.keep_loop();
            self.open_loop();
        }
        match self.method.blocks[id].kind {
            BlockKind::Code { start, end } => {
                if starts_loop || self.polled.contains(&id) {
                    self.path.restart = self.exact_state();
                    self.append(Op::Poll, &[self.path.restart], Stamp::Void);
                }
                self.parse_code(start, end)
            }
            BlockKind::Dispatch { handler } => self.dispatch_exception(handler),
            BlockKind::SetSelector { value } => self.set_selector(value),
            BlockKind::Selector => self.branch_on_selector(),
        }
    }

    fn open_loop(&mut self) {
        let has_state = matches!(self.method.blocks[self.current].kind, BlockKind::Code { .. });
        if has_state {
            let state = self.exact_state();
            self.append(Op::LoopEntry, &[state], Stamp::Void);
        }
        let graph = &mut self.phase.graph;
        let block = graph.add_block();
        graph.jump(self.path.block, block);
        (self.path.block, self.path.restart) = (block, NodeId::NONE);
        let (changed, locals) = (self.method.liveness.changed_in_loop(self.current), self.path.frame.locals);
        let mut phis = Vec::new();
        for (slot, value) in self.path.frame.slots.iter_mut().enumerate() {
            if value.is_some() && (slot >= locals || changed.contains(slot as u16)) {
                *value = graph.add_phi(block, &[*value], Stamp::of(graph.kind(*value)));
                phis.push((slot, *value));
            }
        }
        self.loops.push(OpenLoop { header: self.current, block, phis });
    }

    fn close_loop(&mut self, open: OpenLoop) {
        let mut paths = std::mem::take(&mut self.incoming[open.header.index()]);
        for path in &mut paths {
            path.frame.slots = open.phis.iter().map(|&(slot, _)| path.frame.slots[slot]).collect();
        }
        let graph = &mut self.phase.graph;
        let Some(latch) = Path::merge(graph, paths) else {
            // It never repeats, as a loop around an atomic update mostly does not.
            let poll = graph
                .body(open.block)
                .next()
                .filter(|&node| graph.op(node) == Op::Poll && !self.polled.contains(&open.header));
            return poll.into_iter().for_each(|poll| {
                if self.phase.needs_checkpoints { graph.set_op(poll, Op::Checkpoint) } else { graph.delete(poll) }
            });
        };
        graph.jump(latch.block, open.block);
        open.phis.iter().zip(latch.frame.slots).for_each(|(&(_, phi), value)| graph.push_input(phi, value));
    }
}
