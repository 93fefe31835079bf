//! Proves a register allocation by running it on symbols, as regalloc2's checker does.
//!
//! Each location holds the set of values that it is known to equal. Every operand, those of frame states included,
//! must find its value where it was told to look. At a safepoint each listed root must hold a reference, and a
//! reference in any other place goes stale.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use sunda_ir::{BlockId, ControlFlow, Table};
use sunda_meta::Constant;
use sunda_meta::convention::Location;
use sunda_x64::Move;

use crate::lir::registers::{Register, members};
use crate::lir::{Class, Need, Operand, Program, Value, indices};
use crate::regalloc::Allocation;

type Contents = FxHashMap<Location, SmallVec<Value, 2>>;

struct Checker<'a> {
    program: &'a Program,
    allocation: &'a Allocation,
}

pub fn check(program: &Program, flow: &ControlFlow, allocation: &Allocation) -> Result<(), String> {
    let checker = Checker { program, allocation };
    let mut entries: Table<BlockId, Option<Contents>> = Table::filled(program.blocks.len(), None);
    let mut is_pending = Table::filled(program.blocks.len(), false);
    (entries[flow.order[0]], is_pending[flow.order[0]]) = (Some(Contents::default()), true);
    // What is known only shrinks, so a fault found on the way is a fault at the fixed point.
    while is_pending.values().contains(&true) {
        for &block in &flow.order {
            if !std::mem::take(&mut is_pending[block]) {
                continue;
            }
            let edges = &program.blocks[block];
            let entry = if edges.predecessors.len() > 1 { entries[block].clone() } else { entries[block].take() };
            let mut contents = entry.expect("a pending block has been reached");
            indices(&edges.instructions)
                .try_for_each(|index| checker.step(index, &mut contents))
                .map_err(|fault| format!("{fault} in {block}"))?;
            for &successor in &edges.successors {
                let incoming = checker.cross(block, successor, &contents);
                let Some(known) =
                    entries[successor].as_mut().filter(|_| program.blocks[successor].predecessors.len() > 1)
                else {
                    (entries[successor], is_pending[successor]) = (Some(incoming), true);
                    continue;
                };
                known.retain(|location, values| {
                    let before = values.len();
                    values.retain(|value| incoming.get(location).is_some_and(|others| others.contains(value)));
                    is_pending[successor] |= values.len() != before;
                    !values.is_empty()
                });
            }
        }
    }
    Ok(())
}

impl Checker<'_> {
    /// What a move brings: a narrow one loses half of a wide value.
    fn moved(&self, contents: &Contents, step: &Move<Location, Class>) -> SmallVec<Value, 2> {
        let values = contents.get(&step.from).into_iter().flatten().copied();
        values.filter(|&value| self.program.classes[value].bytes() == step.tag.bytes()).collect()
    }

    fn step(&self, index: usize, contents: &mut Contents) -> Result<(), String> {
        let (program, allocation) = (self.program, self.allocation);
        let (instruction, placed) = (&program.instructions[index], &allocation.instructions[index]);
        for step in &allocation.moves[indices(&placed.moves)] {
            contents.insert(step.to, self.moved(contents, step));
        }
        let operands =
            || indices(&instruction.operands).map(|slot| (program.operands[slot], allocation.operands[slot]));
        let expect = |contents: &Contents, is_late: bool| {
            operands().try_for_each(|(operand, location)| match operand {
                Operand::Value { value, need, late } if late == is_late => {
                    let is_fit = Register::of(location).map_or(need != Need::Register, |register| {
                        program.classes[value].registers() & register.mask() != 0
                    });
                    let is_there = contents.get(&location).is_some_and(|values| values.contains(&value));
                    if is_fit && is_there {
                        Ok(())
                    } else {
                        Err(format!("{} does not find {value} at {location:?}", instruction.node))
                    }
                }
                _ => Ok(()),
            })
        };
        operands().filter(|each| each.0 == Operand::Temporary).for_each(|(_, location)| _ = contents.remove(&location));
        expect(contents, false)?;
        members(instruction.clobbers)
            .chain(placed.result)
            .for_each(|register| _ = contents.remove(&register.location()));
        if instruction.is_call() {
            contents.retain(
                |&location, _| !matches!(location, Location::Stack(offset) if offset < 8 * program.outgoing_slots),
            );
        }
        if instruction.is_safepoint {
            let mut roots = FxHashMap::default();
            for root in &allocation.roots[indices(&placed.roots)] {
                let class = if root.is_address { Class::Address } else { Class::Reference };
                let is_held = contents
                    .get(&root.location)
                    .is_some_and(|values| values.iter().any(|&value| program.classes[value] == class));
                if !is_held || roots.insert(root.location, class).is_some() {
                    return Err(format!("{} has a false or repeated root at {:?}", instruction.node, root.location));
                }
            }
            contents.retain(|location, values| {
                values.retain(|value| {
                    !program.classes[*value].is_root() || roots.get(location) == Some(&program.classes[*value])
                });
                !values.is_empty()
            });
        }
        expect(contents, true)?;
        if let Some(register) = placed.result {
            if instruction.fixed.is_some_and(|fixed| fixed != register)
                || program.classes[instruction.result].registers() & register.mask() == 0
            {
                return Err(format!("{} cannot leave its result in {register:?}", instruction.node));
            }
            // A copy from an earlier iteration cannot pass for it: none came in through the loop's entry.
            contents.insert(register.location(), SmallVec::from([instruction.result]));
        }
        Ok(())
    }

    /// The contents after an edge's moves, where each phi equals its argument.
    fn cross(&self, from: BlockId, to: BlockId, before: &Contents) -> Contents {
        let (edge, phis) = (&self.allocation.edges[from], &self.program.blocks[to].phis);
        let mut after = before.clone();
        after.extend(edge.moves.iter().map(|step| (step.to, self.moved(before, step))));
        if phis.is_empty() {
            return after;
        }
        let mut takers: FxHashMap<Result<Value, Constant>, SmallVec<Value, 2>> = FxHashMap::default();
        for (&phi, &argument) in phis.iter().zip(&self.program.blocks[from].arguments) {
            let key = if let Operand::Constant(constant) = argument {
                Err(constant)
            } else {
                Ok(argument.value().unwrap_or(Value::NONE))
            };
            takers.entry(key).or_default().push(phi);
        }
        let renewed: rustc_hash::FxHashSet<_> = phis.iter().collect();
        for values in after.values_mut() {
            let new: SmallVec<Value, 2> =
                values.iter().filter_map(|&value| takers.get(&Ok(value))).flatten().copied().collect();
            values.retain(|value| !renewed.contains(value));
            values.extend(new);
        }
        after.extend(
            edge.constants
                .iter()
                .map(|&(location, constant)| (location, takers.get(&Err(constant)).cloned().unwrap_or_default())),
        );
        after
    }
}
