//! Whether a method's `monitorenter` and `monitorexit` instructions pair up (JVMS 2.11.10).
//!
//! They do if each exit is on the object that the method locked last, and no path leaves the method with a lock. Such
//! code needs no record of its locks at run time. The answer errs towards no.

use std::collections::BTreeSet;

use sunda_classfile::{Code, ConstantPool};

use crate::limits::{FRAME_SLOTS, STEPS};
use crate::{BciBlockMapping, BlockId, BlockKind, BytecodeStream, Instruction, Opcode};

/// For code that is verified.
pub fn pairs_monitors(code: &Code, pool: &ConstantPool) -> bool {
    !has_monitor_instructions(code) || Pairing::solve(code, pool, None).is_some()
}

/// Returns the local variables that hold the objects that are locked before the instruction at `bci`, the outermost
/// first. Of several with one object it is the last, where compilers put the copy for `monitorexit`. The list is empty
/// for code that does not [pair](pairs_monitors) its monitors.
pub fn find_locked_locals(code: &Code, pool: &ConstantPool, bci: u32) -> Vec<u16> {
    let state = has_monitor_instructions(code).then(|| Pairing::solve(code, pool, Some(bci))).flatten().flatten();
    let Some(State { slots, depth }) = state else { return Vec::new() };
    let find_local = |depth| (0..code.max_locals).rfind(|&local| slots[usize::from(local)].locks >> depth & 1 != 0);
    (0..depth).filter_map(find_local).collect()
}

fn has_monitor_instructions(code: &Code) -> bool {
    let mut stream = BytecodeStream::new(&code.bytes);
    let is_monitor = |opcode| opcode == Opcode::Monitorenter as u8 || opcode == Opcode::Monitorexit as u8;
    std::iter::from_fn(|| stream.next_opcode()).any(is_monitor)
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// Within one block, slots with the same name hold the same value.
    name: usize,
    /// A bit for each depth at which this value is the object that was locked.
    locks: u64,
}

#[derive(Clone)]
struct State {
    /// The locals, then the operands.
    slots: Vec<Slot>,
    depth: u32,
}

/// Each step gives `None` for a method that may not pair its monitors, or that is too large to tell.
struct Pairing<'a> {
    code: &'a Code,
    pool: &'a ConstantPool,
    blocks: &'a BciBlockMapping,
    entries: Vec<Option<State>>,
    pending: BTreeSet<BlockId>,
    steps: usize,
    observed_bci: Option<u32>,
    /// The state before the instruction at `observed_bci`.
    observed: Option<State>,
}

impl Pairing<'_> {
    /// Returns the state before the instruction at `observed_bci`, if that is reached.
    fn solve(code: &Code, pool: &ConstantPool, observed_bci: Option<u32>) -> Option<Option<State>> {
        let blocks = &BciBlockMapping::build(code, pool, 0).ok()?;
        let (count, locals) = (blocks.blocks().len(), usize::from(code.max_locals));
        FRAME_SLOTS.check(count * (locals + usize::from(code.max_stack))).ok()?;
        let (entries, pending) = (vec![None; count], [].into());
        let mut pairing = Pairing { code, pool, blocks, entries, pending, steps: 0, observed_bci, observed: None };
        pairing.reach(Some(BlockId::ENTRY), &State { slots: vec![Slot::default(); locals], depth: 0 })?;
        while let Some(block) = pairing.pending.pop_first() {
            pairing.run(block)?;
        }
        Some(pairing.observed)
    }

    /// Without a block, control leaves the method.
    fn reach(&mut self, block: Option<BlockId>, state: &State) -> Option<()> {
        self.steps += state.slots.len();
        STEPS.check(self.steps).ok()?;
        let Some(block) = block else { return (state.depth == 0).then_some(()) };
        let mut changed = self.entries[block.index()].is_none();
        let known = self.entries[block.index()].get_or_insert_with(|| state.clone());
        (known.depth == state.depth).then_some(())?;
        for (old, new) in known.slots.iter_mut().zip(&state.slots) {
            changed |= old.locks & !new.locks != 0;
            old.locks &= new.locks;
        }
        self.pending.extend(changed.then_some(block));
        Some(())
    }

    fn run(&mut self, block: BlockId) -> Option<()> {
        let mut state = self.entries[block.index()].clone()?;
        let mut successors = self.blocks.chosen_successors(block);
        match self.blocks[block].kind {
            BlockKind::Code { start, end } => self.execute(block, start, end, &mut state)?,
            BlockKind::Dispatch { handler } => {
                let caught = self.code.handlers[usize::from(handler)].catch_type;
                if caught
                    .is_none_or(|class| self.pool.class_name(class).is_ok_and(|name| name == "java/lang/Throwable"))
                {
                    successors = &successors[..1];
                } else if successors.len() == 1 {
                    self.reach(None, &state)?;
                }
            }
            BlockKind::SetSelector { .. } | BlockKind::Selector => {}
        }
        successors.iter().try_for_each(|&successor| self.reach(Some(successor), &state))
    }

    fn execute(&mut self, block: BlockId, start: u32, end: u32, state: &mut State) -> Option<()> {
        let (mut names, mut stream) = (0.., BytecodeStream::range(&self.code.bytes, start, end));
        state.slots.iter_mut().zip(&mut names).for_each(|(slot, name)| slot.name = name);
        while let Some(instruction) = stream.next() {
            if self.observed_bci == Some(stream.bci()) {
                self.observed = Some(state.clone());
            }
            if stream.can_throw() {
                let slots = [state.slots.get(..self.code.max_locals.into())?, &[Slot::default()]].concat();
                self.reach(self.blocks[block].exception_successor, &State { slots, ..*state })?;
            }
            let (popped, pushed) = instruction.stack_effect(self.pool).ok()?;
            let State { slots, depth } = state;
            let base = slots.len().checked_sub(popped).filter(|&base| base >= self.code.max_locals.into())?;
            match instruction {
                Instruction::CheckCast(_) => {}
                Instruction::Stack(operation) => operation.apply(slots),
                Instruction::Load(_, local) => {
                    slots.extend_from_within(local.into()..usize::from(local) + pushed.slots())
                }
                Instruction::Store(_, local) => {
                    slots.copy_within(base.., local.into());
                    slots.truncate(base);
                }
                Instruction::MonitorEnter => {
                    let (object, bit) = (slots.pop()?, 1u64.checked_shl(*depth)?);
                    slots.iter_mut().filter(|slot| slot.name == object.name).for_each(|slot| slot.locks |= bit);
                    *depth += 1;
                }
                Instruction::MonitorExit => {
                    *depth = depth.checked_sub(1)?;
                    (slots.pop()?.locks >> *depth == 1).then_some(())?;
                    slots.iter_mut().for_each(|slot| slot.locks &= !(1 << *depth));
                }
                Instruction::Return(_) => self.reach(None, state)?,
                _ => {
                    slots.truncate(base);
                    slots.extend(names.by_ref().take(pushed.slots()).map(|name| Slot { name, locks: 0 }));
                }
            }
        }
        Some(())
    }
}
