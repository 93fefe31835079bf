//! Proves that a method only reads a bound array: that it never writes it, and lets no other code get hold of it.
//!
//! A forward analysis over the bytecode follows the array and its rows through locals, operands and calls.

use rustc_hash::FxHashMap;
use sunda_bytecode::{BciBlockMapping, BlockId, BlockKind, BytecodeStream, Instruction};
use sunda_meta::{Dispatch, Effort, Kind, MetadataProvider, MethodBody, MethodId, ResolutionProvider};
use sunda_runtime::Runtime;

/// How deep the array is followed into calls.
const MAX_DEPTH: usize = 64;

/// The most dimensions of the bound array that a value may have; zero if it is no part of it.
type Share = u8;

pub struct Leaks<'a> {
    runtime: &'a Runtime,
    /// What a method returns, given its argument slots.
    results: FxHashMap<(MethodId, Vec<Share>), Share>,
    depth: usize,
}

impl<'a> Leaks<'a> {
    /// Says where an array with these dimensions could be written or get out, if it is the argument at `position`.
    pub fn check(runtime: &'a Runtime, method: MethodId, position: usize, dimensions: u8) -> Result<(), String> {
        let kinds = runtime.method(method).argument_kinds().enumerate();
        let slots = kinds.flat_map(|(at, kind)| vec![if at == position { dimensions } else { 0 }; kind.slots()]);
        Self { runtime, results: FxHashMap::default(), depth: 0 }.follow(method, slots.collect()).map(drop)
    }

    fn follow(&mut self, method: MethodId, arguments: Vec<Share>) -> Result<Share, String> {
        let key = (method, arguments.clone());
        if let Some(&known) = self.results.get(&key) {
            return Ok(known);
        }
        let unseen = |cause: &str| format!("it is passed to {}, {cause}", self.runtime.method_name(method));
        let body = self.runtime.body(method).ok_or_else(|| unseen("which has no bytecode"))?;
        let blocks = BciBlockMapping::build(body.code, body.pool, 0).map_err(|_| unseen("which is too complex"))?;
        if self.depth == MAX_DEPTH {
            return Err(unseen("too many calls deep"));
        }
        // Until it is known, a recursive call may return the most that it is given.
        let returns_reference = self.runtime.method(method).signature.result == Kind::Reference;
        self.results.insert(key.clone(), arguments.iter().copied().max().filter(|_| returns_reference).unwrap_or(0));
        self.depth += 1;
        let result = self.flow(method, body, &blocks, arguments)?;
        self.depth -= 1;
        self.results.insert(key, result);
        Ok(result)
    }

    fn flow(
        &mut self,
        method: MethodId,
        body: MethodBody<'_>,
        blocks: &BciBlockMapping,
        mut entry: Vec<Share>,
    ) -> Result<Share, String> {
        let (locals, mut result) = (usize::from(body.code.max_locals), 0);
        entry.resize(locals, 0);
        let mut known: Vec<Option<Vec<Share>>> = vec![None; blocks.blocks().len()];
        let mut pending = vec![(BlockId::ENTRY, entry)];
        while let Some((id, mut frame)) = pending.pop() {
            if let Some(old) = &known[id.index()] {
                frame.iter_mut().zip(old).for_each(|(new, &old)| *new = old.max(*new));
            }
            if known[id.index()].replace(frame.clone()).is_some_and(|old| old == frame) {
                continue;
            }
            if let BlockKind::Code { start, end } = blocks[id].kind {
                let mut stream = BytecodeStream::range(&body.code.bytes, start, end);
                while let Some(instruction) = stream.next() {
                    if let Some(dispatch) = blocks[id].exception_successor.filter(|_| stream.can_throw()) {
                        pending.push((dispatch, frame[..locals].iter().copied().chain([0]).collect()));
                    }
                    result = result.max(self.execute((method, stream.bci()), body, instruction, &mut frame)?);
                }
            }
            pending.extend(blocks.chosen_successors(id).iter().map(|&successor| (successor, frame.clone())));
        }
        Ok(result)
    }

    /// Applies an instruction to a frame, and gives what it returns.
    fn execute(
        &mut self,
        (method, bci): (MethodId, u32),
        body: MethodBody<'_>,
        instruction: Instruction<'_>,
        frame: &mut Vec<Share>,
    ) -> Result<Share, String> {
        use Instruction::*;
        if let Stack(op) = instruction {
            op.apply(frame);
            return Ok(0);
        }
        let runtime = self.runtime;
        let leak = |action: &str| format!("{action} at {}", runtime.describe_position(method, Some(bci)));
        let (count, result) = instruction.stack_effect(body.pool).map_err(|_| leak("the bytecode is faulty"))?;
        let operands = frame.split_off(frame.len() - count);
        let (first, last) = (operands.first().copied().unwrap_or(0), operands.last().copied().unwrap_or(0));
        let value = match instruction {
            Load(_, slot) => frame[usize::from(slot)],
            Store(_, slot) => {
                frame[usize::from(slot)..][..count].copy_from_slice(&operands);
                0
            }
            _ if operands.iter().all(|&share| share == 0) => 0,
            ArrayLoad(Kind::Reference) => first - 1,
            CheckCast(_) => first,
            ArrayStore(_) if first > 0 => return Err(leak("it could be written")),
            ArrayStore(_) => return Err(leak("it could be stored in another array")),
            PutField(_) | PutStatic(_) if last > 0 => return Err(leak("it could be stored in a field")),
            Return(_) if self.depth == 1 => return Err(leak("it could be returned")),
            Return(_) => return Ok(first),
            Invoke(..) => {
                let call = runtime.resolve_call(method, bci, Effort::Load);
                let call = call.ok_or_else(|| leak("it is passed to a method that cannot be linked"))?;
                match (runtime.method_name(call.method).as_str(), operands.as_slice()) {
                    ("java.lang.Object.getClass", _) | ("java.lang.Object.clone", [1]) => 0,
                    ("java.lang.System.arraycopy", [1, _, 0, ..]) => 0,
                    ("java.lang.System.arraycopy", [_, _, 1..=Share::MAX, ..]) => {
                        return Err(leak("it could be written"));
                    }
                    (name, _) if name.starts_with("jdk.internal.util.ArraysSupport.vectorized") => 0,
                    (name, _) if call.dispatch != Dispatch::Direct => {
                        return Err(leak(&format!("it is passed to {name}, which could be overridden,")));
                    }
                    _ => self.follow(call.method, operands).map_err(|cause| leak(&format!("{cause}, after a call")))?,
                }
            }
            _ => 0,
        };
        frame.extend(std::iter::repeat_n(value, result.slots()));
        Ok(0)
    }
}
