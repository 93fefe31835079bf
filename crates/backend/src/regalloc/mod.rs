//! Linear-scan register allocation on SSA, by second-chance binpacking (Traub, Holloway and Smith).
//!
//! One scan in reverse postorder gives out registers and writes the moves. A lifetime is split wherever its register
//! is worth more to a value that is needed sooner, and it leaves a hole in every block where it is not live. Each block
//! starts from the state of its likeliest predecessor, so that a rare path pays for its own calls; a loop starts with
//! the values that it uses. Each value has one stack slot, which is written at the definition or at the splits,
//! whichever runs less often.

mod boundaries;
pub mod checker;
pub mod intervals;
pub mod liveness;
mod resolution;
mod scan;
mod slots;

use std::ops::Range;

use sunda_ir::{BlockId, ControlFlow, Table};
use sunda_meta::convention::Location;
use sunda_meta::{Constant, Root};
use sunda_x64::Move;

use crate::lir::registers::{Mask, REGISTERS, Register};
use crate::lir::{Class, Program, Value};
use crate::regalloc::liveness::{DEAD, Liveness, NextUses};

/// Where everything is.
#[derive(Clone, Debug, Default)]
pub struct Allocation {
    /// For each operand that is a value or a temporary.
    pub operands: Vec<Location>,
    pub instructions: Vec<Placed>,
    pub moves: Vec<Move<Location, Class>>,
    pub roots: Vec<Root>,
    /// For each block, what happens all at once before its jump.
    pub edges: Table<BlockId, Edge>,
    pub frame_slots: u32,
    history: intervals::History,
}

#[derive(Clone, Debug, Default)]
pub struct Placed {
    /// The moves to make before the instruction, one after another.
    pub moves: Range<u32>,
    pub roots: Range<u32>,
    pub result: Option<Register>,
}

#[derive(Clone, Debug, Default)]
pub struct Edge {
    pub moves: Vec<Move<Location, Class>>,
    pub constants: Vec<(Location, Constant)>,
}

/// A register, or else the value's own slot.
type Place = Option<Register>;

/// What the registers hold. A live value that is in none is in its slot.
#[derive(Clone, Copy, Debug)]
struct State {
    values: [Value; REGISTERS],
    occupied: Mask,
    /// The registers whose values are in their slots too.
    saved: Mask,
}

impl State {
    const EMPTY: Self = Self { values: [Value::NONE; REGISTERS], occupied: 0, saved: 0 };

    fn find(&self, value: Value) -> Place {
        self.values.iter().position(|&held| held == value).map(|index| Register(index as u8))
    }

    fn put(&mut self, register: Register, value: Value, is_saved: bool) {
        self.values[register.index()] = value;
        self.occupied |= register.mask();
        self.saved = self.saved & !register.mask() | Mask::from(is_saved) << register.0;
    }

    fn clear(&mut self, register: Register) {
        self.values[register.index()] = Value::NONE;
        (self.occupied, self.saved) = (self.occupied & !register.mask(), self.saved & !register.mask());
    }

    fn is_saved(&self, place: Place) -> bool {
        place.is_none_or(|register| self.saved & register.mask() != 0)
    }
}

#[derive(Clone, Copy, Debug)]
struct Transfer {
    value: Value,
    to: Place,
    from: Place,
}

struct Allocator<'a> {
    program: &'a Program,
    flow: &'a ControlFlow,
    liveness: &'a Liveness,
    state: State,
    entries: Table<BlockId, State>,
    exits: Table<BlockId, State>,
    places: Table<Value, Place>,
    /// The register that a value last had, or that the inputs of a phi have settled on.
    homes: Table<Value, Place>,
    /// The registers of the current loop's phis, which other values leave alone if they can.
    reserved: Mask,
    /// Where in the current block, or beyond it, each live value is next wanted.
    next: Table<Value, u32>,
    /// The same, once an instruction has read an operand or has written its result.
    after_operand: Vec<u32>,
    after_result: Vec<u32>,
    uses: NextUses,
    /// The references of the current block, some of which may have died.
    references: Vec<Value>,
    frequency: f64,

    operands: Vec<Place>,
    instructions: Vec<Placed>,
    transfers: Vec<Transfer>,
    /// A live reference at a safepoint, and whether its slot holds it.
    roots: Vec<(Value, Place, bool)>,
    /// How often the value would be stored at its splits.
    store_costs: Table<Value, f64>,
}

pub fn allocate(program: &Program, flow: &ControlFlow, liveness: &Liveness) -> Allocation {
    let (values, blocks) = (program.classes.len(), program.blocks.len());
    let mut allocator = Allocator {
        program,
        flow,
        liveness,
        state: State::EMPTY,
        entries: Table::filled(blocks, State::EMPTY),
        exits: Table::filled(blocks, State::EMPTY),
        places: Table::filled(values, None),
        homes: Table::filled(values, None),
        reserved: 0,
        next: Table::filled(values, DEAD),
        after_operand: vec![DEAD; program.operands.len()],
        after_result: vec![DEAD; program.instructions.len()],
        uses: NextUses::new(program),
        references: Vec::new(),
        frequency: 1.0,
        operands: vec![None; program.operands.len()],
        instructions: vec![Placed::default(); program.instructions.len()],
        transfers: Vec::new(),
        roots: Vec::new(),
        store_costs: Table::filled(values, 0.0),
    };
    flow.order.iter().for_each(|&block| allocator.scan_block(block));
    allocator.finish()
}
