//! Which values are live at each block's ends, and how far off their next uses are (Braun and Hack, "Register Spilling
//! and Live-Range Splitting for SSA-Form Programs").
//!
//! Distances count instructions. Calls, unlikely edges and loop exits count as many, so that a value wanted only
//! beyond them is the first to lose its register.

use sunda_ir::{BlockId, ControlFlow, Table};
use sunda_meta::CompileError;

use crate::lir::{Instruction, Need, Operand, Program, Value};

pub const CALL: u32 = 1 << 10;
pub const UNLIKELY: u32 = 1 << 8;
pub const LOOP_EXIT: u32 = 1 << 20;
/// The distance of a value that is live, but never again needed in a register.
pub const FAR: u32 = 1 << 30;
pub const DEAD: u32 = u32::MAX;

/// The entries of all blocks' sets together.
const MAX_ENTRIES: usize = 32 << 20;

pub type LiveSet = Vec<(Value, u32)>;

pub struct Liveness {
    /// With the block's phis, unless they are dead.
    pub live_in: Table<BlockId, LiveSet>,
    pub live_out: Table<BlockId, LiveSet>,
    /// The most general and vector values that are live at once.
    pub pressure: Table<BlockId, [u32; 2]>,
}

/// A set of values, each with the place of its next use.
pub struct NextUses {
    pub at: Table<Value, u32>,
    /// May list a value that has been removed.
    members: Vec<Value>,
    counts: [u32; 2],
}

pub fn length(instruction: &Instruction) -> u32 {
    if instruction.is_call() { CALL } else { 1 }
}

impl NextUses {
    pub fn new(program: &Program) -> Self {
        Self { at: Table::filled(program.classes.len(), DEAD), members: Vec::with_capacity(32), counts: [0; 2] }
    }

    pub fn add(&mut self, program: &Program, value: Value, at: u32) {
        if self.at[value] == DEAD {
            self.members.push(value);
            self.counts[usize::from(program.classes[value].is_vector())] += 1;
        }
        self.at[value] = self.at[value].min(at.min(FAR));
    }

    pub fn add_use(&mut self, program: &Program, operand: Operand, at: u32) {
        if let Operand::Value { value, need, .. } = operand {
            self.add(program, value, if need == Need::Anywhere { FAR } else { at });
        }
    }

    pub fn remove(&mut self, program: &Program, value: Value) {
        if value.is_some() && std::mem::replace(&mut self.at[value], DEAD) != DEAD {
            self.counts[usize::from(program.classes[value].is_vector())] -= 1;
        }
    }

    pub fn clear(&mut self) {
        self.counts = [0; 2];
        self.members.drain(..).for_each(|value| self.at[value] = DEAD);
    }

    pub fn drain(&mut self) -> LiveSet {
        let mut set = LiveSet::with_capacity(std::mem::take(&mut self.counts).iter().sum::<u32>() as usize);
        let entries = self.members.drain(..).map(|value| (value, std::mem::replace(&mut self.at[value], DEAD)));
        set.extend(entries.filter(|entry| entry.1 != DEAD));
        set
    }
}

impl Liveness {
    /// One pass finds what is live without back edges. A loop's inner headers then inherit from its own, after which
    /// a second pass is exact.
    pub fn new(program: &Program, flow: &ControlFlow) -> Result<Self, CompileError> {
        let sets = Table::filled(program.blocks.len(), LiveSet::new());
        let mut liveness =
            Self { live_in: sets.clone(), live_out: sets, pressure: Table::filled(program.blocks.len(), [0; 2]) };
        let mut uses = NextUses::new(program);
        liveness.pass(program, flow, &mut uses)?;
        if !flow.loops.is_empty() {
            for inner in flow.loops.values().iter().rev() {
                let Some(outer) = inner.parent.some().map(|parent| flow.loops[parent].header) else { continue };
                liveness.live_in[outer]
                    .iter()
                    .for_each(|&(value, distance)| uses.add(program, value, distance + 2 * LOOP_EXIT));
                program.blocks[outer].phis.iter().for_each(|&phi| uses.remove(program, phi));
                liveness.live_in[inner.header].iter().for_each(|&(value, distance)| uses.add(program, value, distance));
                liveness.live_in[inner.header] = uses.drain();
            }
            liveness.pass(program, flow, &mut uses)?;
        }
        Ok(liveness)
    }

    fn pass(&mut self, program: &Program, flow: &ControlFlow, uses: &mut NextUses) -> Result<(), CompileError> {
        let mut entries = 0;
        for &id in flow.order.iter().rev() {
            let block = &program.blocks[id];
            for &successor in &block.successors {
                let detour = if flow.loop_depth(successor) < flow.loop_depth(id) {
                    LOOP_EXIT
                } else {
                    UNLIKELY * u32::from(flow.frequency(successor) < 0.1 * flow.frequency(id))
                };
                self.live_in[successor]
                    .iter()
                    .for_each(|&(value, distance)| uses.add(program, value, distance + detour));
                // An argument is needed when its phi is.
                let phis = &program.blocks[successor].phis;
                let needed: smallvec::SmallVec<_, 8> = phis.iter().map(|&phi| uses.at[phi]).collect();
                phis.iter().for_each(|&phi| uses.remove(program, phi));
                for (argument, distance) in block.arguments.iter().zip(needed) {
                    argument.value().into_iter().for_each(|value| uses.add(program, value, distance));
                }
            }
            self.live_out[id] = uses.drain();
            let mut at: u32 = program.instructions(id).iter().map(length).sum();
            self.live_out[id].iter().for_each(|&(value, distance)| uses.add(program, value, distance + at));
            let mut pressure = uses.counts;
            for instruction in program.instructions(id).iter().rev() {
                at -= length(instruction);
                uses.remove(program, instruction.result);
                program.operands(instruction).iter().for_each(|&operand| uses.add_use(program, operand, at));
                pressure = [0, 1].map(|class| pressure[class].max(uses.counts[class]));
            }
            (self.live_in[id], self.pressure[id]) = (uses.drain(), pressure);
            entries += self.live_in[id].len() + self.live_out[id].len();
            if entries > MAX_ENTRIES {
                return Err(CompileError::TooLarge(format!(
                    "more than {MAX_ENTRIES} values are live across its blocks"
                )));
            }
        }
        Ok(())
    }
}
