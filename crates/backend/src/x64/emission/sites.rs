//! The tables that describe each return address to the collector, the unwinder and deoptimization.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use sunda_ir::{NodeId, Op, Table};
use sunda_meta::convention::Location;
use sunda_meta::{FrameValues, OnException, RemovedObject, Safepoints, Site, Speculation, StateValue};
use sunda_x64::{Assembled, Label};

use super::Emitter;
use crate::lir::{Program, Value, indices};
use crate::x64::selection::state_parts;

/// What becomes of an exception at a site.
#[derive(Clone, Copy)]
pub enum Thrown {
    Plain(OnException),
    To(Label),
}

/// A frame state as it was last written to the tables.
struct Described {
    locations: Range<usize>,
    frames: Range<u32>,
    objects: Range<u32>,
}

pub struct Sites {
    tables: Safepoints,
    /// For each site, its return address.
    labels: Vec<(Label, Thrown)>,
    described: FxHashMap<NodeId, Described>,
    /// Where the values of the state being described are.
    locations: Table<Value, Location>,
}

impl Sites {
    pub fn new(program: &Program) -> Self {
        let locations = Table::filled(program.classes.len(), Location::Stack(0));
        Self { tables: Safepoints::default(), labels: Vec::new(), described: FxHashMap::default(), locations }
    }

    pub fn finish(mut self, assembled: &Assembled) -> Safepoints {
        for (site, (label, thrown)) in self.tables.sites.iter_mut().zip(self.labels) {
            site.offset = assembled.offset(label);
            site.on_exception = match thrown {
                Thrown::Plain(action) => action,
                Thrown::To(handler) => OnException::Handler(assembled.offset(handler)),
            };
        }
        self.tables
    }
}

impl Emitter<'_, '_> {
    /// Sites are recorded in the order of their addresses.
    pub(super) fn record_site(&mut self, return_address: Label, thrown: Thrown, speculation: Option<Speculation>) {
        let node = self.instruction().node;
        let (frames, objects) =
            if self.graph.op(node).has_state() { self.describe(self.graph.state(node)) } else { (0..0, 0..0) };
        let tables = &mut self.sites.tables;
        let first_root = tables.roots.len() as u32;
        tables.roots.extend(&self.allocation.roots[indices(&self.allocation.instructions[self.index].roots)]);
        let roots = first_root..tables.roots.len() as u32;
        tables.sites.push(Site { offset: 0, roots, frames, objects, on_exception: OnException::Unwind, speculation });
        self.sites.labels.push((return_address, thrown));
    }

    fn describe(&mut self, state: NodeId) -> (Range<u32>, Range<u32>) {
        let (graph, program, operands) = (self.graph, self.program, &self.allocation.operands);
        let slots = self.instruction().state as usize..self.instruction().operands.end as usize;
        let Sites { tables, described, locations, .. } = &mut self.sites;
        if let Some(last) =
            described.get(&state).filter(|last| operands[last.locations.clone()] == operands[slots.clone()])
        {
            return (last.frames.clone(), last.objects.clone());
        }
        slots
            .clone()
            .for_each(|slot| locations[program.operands[slot].value().expect("a state lists values")] = operands[slot]);
        let (innermost, snapshots) = graph.split_state(state);
        let write = |values: &mut Vec<StateValue>, part: NodeId| {
            let start = values.len() as u32;
            values.extend(graph.inputs(part)[1..].iter().map(|&input| graph.original(input)).map(|input| {
                match input.some().map(|input| graph.op(input)) {
                    None => StateValue::Dead,
                    Some(Op::Constant(constant)) => StateValue::Constant(constant),
                    Some(Op::Virtual { .. }) => {
                        let index = snapshots.iter().position(|&snapshot| graph.input(snapshot, 0) == input);
                        StateValue::Removed(index.expect("a removed object has a snapshot") as u32)
                    }
                    Some(_) => match state_parts(graph, input) {
                        (part, offset) if part != input => StateValue::Sum(locations[program.values[part]], offset),
                        _ => StateValue::Located(graph.kind(input), locations[program.values[input]]),
                    },
                }
            }));
            start..values.len() as u32
        };
        let (first_frame, first_object) = (tables.frames.len() as u32, tables.objects.len() as u32);
        for frame in graph.frames(innermost).collect::<SmallVec<_, 8>>().into_iter().rev() {
            let Op::State { position, resume } = graph.op(frame) else { unreachable!("a frame is a state") };
            tables.frames.push(FrameValues { position, resume, values: write(&mut tables.values, frame) });
        }
        for &snapshot in snapshots {
            let (Op::Snapshot { locks }, Op::Virtual { class, cache, .. }) =
                (graph.op(snapshot), graph.op(graph.input(snapshot, 0)))
            else {
                unreachable!("a snapshot is of a removed object")
            };
            tables.objects.push(RemovedObject { class, values: write(&mut tables.values, snapshot), locks, cache });
        }
        let (frames, objects) = (first_frame..tables.frames.len() as u32, first_object..tables.objects.len() as u32);
        described.insert(state, Described { locations: slots, frames: frames.clone(), objects: objects.clone() });
        (frames, objects)
    }
}
