//! Forward data flow over frames (JVMS 4.10.2), for any domain of slot values.
//!
//! A frame is kept for each jump target, handler and return point, and for nothing in between. A subroutine is analyzed
//! once for all its callers; on return, each caller gets its own values back in the locals that were not written.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use sunda_classfile::Code;

use crate::coverage::Coverage;
use crate::limits::{FRAME_SLOTS, STEPS, SUBROUTINE_DEPTH};
use crate::{BytecodeError, BytecodeStream, Fault, Instruction};

/// Locals and operands, one element for each slot.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame<Slot> {
    pub locals: Vec<Slot>,
    /// The deepest first.
    pub stack: Vec<Slot>,
}

/// What slots hold, and what instructions do to them.
pub(crate) trait Domain {
    type Slot: Copy + Eq;

    /// Applies an instruction, ignoring where it leads. A `jsr` pushes its return address.
    fn execute(&mut self, frame: &mut Frame<Self::Slot>, bci: u32, instruction: Instruction<'_>) -> Result<(), Fault>;
    /// What a local holds where paths meet that bring two different values.
    fn merge_local(&mut self, old: Self::Slot, new: Self::Slot) -> Result<Self::Slot, Fault>;
    fn merge_operand(&mut self, old: Self::Slot, new: Self::Slot) -> Result<Self::Slot, Fault>;
    /// The operand with which an entry of the exception table starts.
    fn caught(&mut self, handler: u16) -> Result<Self::Slot, Fault>;
    /// The subroutine that this is a return address of.
    fn subroutine(slot: Self::Slot) -> Option<u32>;
    /// What a local that a subroutine did not write holds once it has returned.
    fn preserved(slot: Self::Slot) -> Self::Slot {
        slot
    }
}

/// A subroutine that has been entered on every path to some place, and not left.
#[derive(Clone, Debug)]
pub(crate) struct Activation {
    pub entry: u32,
    written: FixedBitSet,
}

#[derive(Clone, Debug)]
pub(crate) struct State<Slot> {
    pub frame: Frame<Slot>,
    /// The outermost first.
    pub active: Vec<Activation>,
}

/// The fixed point.
#[derive(Clone, Debug)]
pub(crate) struct Flow<Slot> {
    /// Where paths may meet, ascending.
    joins: Vec<u32>,
    /// For each join; `None` if nothing reaches it.
    states: Vec<Option<State<Slot>>>,
    /// For each `ret` that is reached, the subroutine that it returns from.
    pub returns: FxHashMap<u32, u32>,
}

/// The states at a subroutine's calls, by return point, and at its returns.
struct Subroutine<Slot> {
    calls: FxHashMap<u32, State<Slot>>,
    returns: FxHashMap<u32, State<Slot>>,
}

struct Solver<'a, D: Domain> {
    code: &'a Code,
    domain: &'a mut D,
    flow: Flow<D::Slot>,
    /// Positions of joins. Taking the lowest first follows the order in which compilers lay out code.
    pending: BTreeSet<usize>,
    subroutines: FxHashMap<u32, Subroutine<D::Slot>>,
    steps: usize,
}

impl<Slot: Copy + Eq> Flow<Slot> {
    pub fn solve<D>(code: &Code, domain: &mut D, entry: Frame<Slot>) -> Result<Flow<Slot>, BytecodeError>
    where
        D: Domain<Slot = Slot>,
    {
        let coverage = Coverage::new(code).map_err(|fault| fault.at(0))?;
        let joins = joins(code);
        FRAME_SLOTS.check(joins.len() * usize::from(code.max_locals)).map_err(|fault| fault.at(0))?;
        let mut flow = Flow { states: vec![None; joins.len()], joins, returns: FxHashMap::default() };
        flow.states[0] = Some(State { frame: entry, active: Vec::new() });
        let mut solver =
            Solver { code, domain, flow, pending: [0].into(), subroutines: FxHashMap::default(), steps: 0 };
        while let Some(join) = solver.pending.pop_first() {
            let mut stream = BytecodeStream::at(&code.bytes, solver.flow.joins[join]);
            solver.run(join, &mut stream, &coverage).map_err(|fault| fault.at(stream.bci()))?;
        }
        Ok(solver.flow)
    }

    /// The last join at or before `bci`, and its state if it is reached.
    pub fn join_before(&self, bci: u32) -> Option<(u32, &State<Slot>)> {
        let join = self.joins.partition_point(|&join| join <= bci) - 1;
        Some((self.joins[join], self.states[join].as_ref()?))
    }
}

fn joins(code: &Code) -> Vec<u32> {
    let mut joins: Vec<u32> = code.handlers.iter().map(|handler| handler.handler).chain([0]).collect();
    let mut stream = BytecodeStream::new(&code.bytes);
    while let Some(instruction) = stream.next() {
        instruction.for_each_target(|target| joins.push(target));
        if matches!(instruction, Instruction::Jsr(_)) {
            joins.push(stream.next_bci());
        }
    }
    joins.sort_unstable();
    joins.dedup();
    joins
}

impl<D: Domain> Solver<'_, D> {
    /// Interprets from one join until control leaves for others.
    fn run(&mut self, join: usize, stream: &mut BytecodeStream<'_>, coverage: &Coverage) -> Result<(), Fault> {
        let mut state = self.flow.states[join].clone().expect("a pending join has been reached");
        let end = self.flow.joins.get(join + 1).copied();
        let mut segment = coverage.at(stream.next_bci());
        let mut handlers_are_current = false;
        while let Some(instruction) = stream.next() {
            let bci = stream.bci();
            if bci >= segment.end {
                (segment, handlers_are_current) = (coverage.at(bci), false);
            }
            if !handlers_are_current {
                self.reach_handlers(segment.handlers, &state)?;
            }
            self.steps += 1;
            // Calling a constructor changes the type of every copy of its receiver.
            let may_initialize = matches!(instruction, Instruction::Invoke(crate::InvokeKind::Special, _));
            let before = (may_initialize && !state.active.is_empty()).then(|| state.frame.locals.clone());
            self.domain.execute(&mut state.frame, bci, instruction)?;
            handlers_are_current = !matches!(instruction, Instruction::Store(..));
            if may_initialize {
                self.reach_handlers(segment.handlers, &state)?;
            }
            state.note_writes(instruction, before.as_deref());
            match instruction {
                Instruction::Jsr(entry) => return self.call(entry, stream.next_bci(), state),
                Instruction::Ret(slot) => return self.leave(bci, slot, state),
                Instruction::If(_, target) | Instruction::Goto(target) => self.reach(target, &state, None)?,
                Instruction::Switch(switch) => switch.targets().try_for_each(|each| self.reach(each, &state, None))?,
                _ => {}
            }
            if !instruction.falls_through() {
                return Ok(());
            }
            if end == Some(stream.next_bci()) {
                return self.reach(stream.next_bci(), &state, None);
            }
        }
        Err(Fault::FallsOffEnd)
    }

    fn reach_handlers(&mut self, handlers: &[u16], state: &State<D::Slot>) -> Result<(), Fault> {
        handlers.iter().try_for_each(|&handler| {
            let exception = self.domain.caught(handler)?;
            self.reach(self.code.handlers[usize::from(handler)].handler, state, Some(exception))
        })
    }

    /// Merges a state into that of a join. An exception takes the place of the operands.
    fn reach(&mut self, target: u32, state: &State<D::Slot>, exception: Option<D::Slot>) -> Result<(), Fault> {
        let (locals, stack) = (&state.frame.locals, &state.frame.stack[..]);
        let stack = exception.as_ref().map_or(stack, std::slice::from_ref);
        self.steps += 8 + locals.len() + stack.len();
        STEPS.check(self.steps)?;
        let join = self.flow.joins.binary_search(&target).expect("each target is a join");
        let Some(known) = &mut self.flow.states[join] else {
            FRAME_SLOTS.check(self.flow.joins.len() * (locals.len() + stack.len()))?;
            let frame = Frame { locals: locals.clone(), stack: stack.to_vec() };
            self.flow.states[join] = Some(State { frame, active: state.active.clone() });
            self.pending.insert(join);
            return Ok(());
        };
        if known.frame.stack.len() != stack.len() {
            return Err(Fault::StackHeights(known.frame.stack.len(), stack.len()));
        }
        let changed = merge(&mut known.frame.locals, locals, |old, new| self.domain.merge_local(old, new))?
            | merge(&mut known.frame.stack, stack, |old, new| self.domain.merge_operand(old, new))?
            | known.merge_activations(&state.active);
        if changed {
            self.pending.insert(join);
        }
        Ok(())
    }

    fn subroutine(&mut self, entry: u32) -> &mut Subroutine<D::Slot> {
        let new = || Subroutine { calls: FxHashMap::default(), returns: FxHashMap::default() };
        self.subroutines.entry(entry).or_insert_with(new)
    }

    fn call(&mut self, entry: u32, return_point: u32, caller: State<D::Slot>) -> Result<(), Fault> {
        if caller.active.iter().any(|activation| activation.entry == entry) {
            return Err(Fault::Subroutine("a subroutine calls itself"));
        }
        SUBROUTINE_DEPTH.check(caller.active.len() + 1)?;
        let mut callee = caller.clone();
        callee.active.push(Activation { entry, written: FixedBitSet::with_capacity(caller.frame.locals.len()) });
        self.reach(entry, &callee, None)?;
        let returns = std::mem::take(&mut self.subroutine(entry).returns);
        returns.values().try_for_each(|exit| self.resume(entry, return_point, &caller, exit))?;
        let subroutine = self.subroutine(entry);
        subroutine.returns = returns;
        subroutine.calls.insert(return_point, caller);
        Ok(())
    }

    fn leave(&mut self, bci: u32, slot: u16, exit: State<D::Slot>) -> Result<(), Fault> {
        let entry = D::subroutine(exit.frame.locals[usize::from(slot)]);
        let entry = entry.ok_or(Fault::Subroutine("the local that ret names holds no return address"))?;
        if !exit.active.iter().any(|activation| activation.entry == entry) {
            return Err(Fault::Subroutine("ret leaves a subroutine that is not running"));
        }
        self.flow.returns.insert(bci, entry);
        let calls = std::mem::take(&mut self.subroutine(entry).calls);
        calls.iter().try_for_each(|(&return_point, caller)| self.resume(entry, return_point, caller, &exit))?;
        let subroutine = self.subroutine(entry);
        subroutine.calls = calls;
        subroutine.returns.insert(bci, exit);
        Ok(())
    }

    /// Passes from one return of a subroutine to the instruction after one of its calls.
    fn resume(&mut self, entry: u32, target: u32, caller: &State<D::Slot>, exit: &State<D::Slot>) -> Result<(), Fault> {
        let activation = exit.active.iter().find(|activation| activation.entry == entry);
        let written = &activation.expect("a return is recorded only while its subroutine runs").written;
        let locals = caller.frame.locals.iter().map(|&slot| D::preserved(slot)).collect();
        let mut state =
            State { frame: Frame { locals, stack: exit.frame.stack.clone() }, active: caller.active.clone() };
        written.ones().for_each(|slot| state.frame.locals[slot] = exit.frame.locals[slot]);
        state.active.iter_mut().for_each(|outer| outer.written.union_with(written));
        self.reach(target, &state, None)
    }
}

fn merge<Slot: Copy + Eq>(
    known: &mut [Slot],
    incoming: &[Slot],
    mut merge: impl FnMut(Slot, Slot) -> Result<Slot, Fault>,
) -> Result<bool, Fault> {
    let mut changed = false;
    for (old, &new) in known.iter_mut().zip(incoming).filter(|(old, new)| *old != *new) {
        let merged = merge(*old, new)?;
        changed |= std::mem::replace(old, merged) != merged;
    }
    Ok(changed)
}

impl<Slot: Copy + Eq> State<Slot> {
    /// Tells the running subroutines which locals an instruction has stored to, or changed from what they were.
    #[inline]
    fn note_writes(&mut self, instruction: Instruction<'_>, before: Option<&[Slot]>) {
        for Activation { written, .. } in &mut self.active {
            if let Instruction::Store(kind, slot) = instruction {
                written.insert_range(usize::from(slot)..usize::from(slot) + kind.slots());
            }
            let pairs = before.unwrap_or_default().iter().zip(&self.frame.locals);
            written.extend(pairs.enumerate().filter(|(_, (old, new))| old != new).map(|(slot, _)| slot));
        }
    }

    /// Keeps the subroutines that run on both paths.
    fn merge_activations(&mut self, incoming: &[Activation]) -> bool {
        let mut changed = false;
        self.active.retain_mut(|known| {
            let other = incoming.iter().find(|other| other.entry == known.entry);
            changed |= other.is_none_or(|other| !other.written.is_subset(&known.written));
            other.inspect(|other| known.written.union_with(&other.written)).is_some()
        });
        changed
    }
}
