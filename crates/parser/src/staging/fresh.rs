//! What the objects that specialized code allocates hold, as far as the parser can tell: so an iterator over a constant
//! list has a constant position.
//!
//! Allocations and stores are still emitted, for escape analysis to remove; only loads are answered. An object's
//! contents are known while nothing but the parser's frames refers to it, and its final fields for good.

use std::rc::Rc;

use sunda_ir::{NodeId, Op, arithmetic};
use sunda_meta::Kind;

use super::dependence::{Locals, local};
use crate::parser::BytecodeParser;

const MAX_ARRAY_LENGTH: i64 = 32;
/// Past this many cells, the oldest are forgotten.
const MAX_CELLS: usize = 192;

#[derive(Clone, Copy, PartialEq)]
pub struct Cell {
    pub object: NodeId,
    /// A field's offset, or an element's index.
    pub place: u32,
    /// `NONE` if it is unknown.
    pub value: NodeId,
    pub is_final: bool,
}

/// The cells known on one path. A cell that is dropped never comes back.
#[derive(Clone, Default)]
pub struct Contents(Option<Rc<Vec<Cell>>>);

impl Contents {
    pub fn cells(&self) -> &[Cell] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    pub fn edit(&mut self) -> &mut Vec<Cell> {
        Rc::make_mut(self.0.get_or_insert_default())
    }

    fn find(&self, object: NodeId, place: u32) -> Option<usize> {
        self.cells().iter().rposition(|cell| cell.object == object && cell.place == place)
    }

    /// Keeps what holds on another path too.
    pub fn meet(&mut self, other: &Self) {
        if self.cells() != other.cells() {
            self.edit().retain_mut(|cell| {
                let Some(theirs) = other.find(cell.object, cell.place).map(|at| other.cells()[at]) else {
                    return false;
                };
                if *cell != theirs {
                    (cell.value, cell.is_final) = (NodeId::NONE, false);
                }
                true
            });
        }
    }
}

impl BytecodeParser<'_, '_> {
    /// Starts to follow an object that has just been allocated.
    pub fn follow(&mut self, object: NodeId) {
        let graph = &mut self.phase.graph;
        let places: Vec<(u32, Kind)> = match graph.op(object) {
            Op::New(class) => self.host.instance_fields(class),
            Op::NewArray(class) => {
                let length = graph.as_integer(graph.input(object, 0)).filter(|&length| length <= MAX_ARRAY_LENGTH);
                let element = self.host.class(class).element;
                length.zip(element).map_or(Vec::new(), |(n, (kind, _))| (0..n as u32).map(|at| (at, kind)).collect())
            }
            _ => return,
        };
        let cells = self.path.frame.contents.edit();
        cells.extend(places.into_iter().map(|(place, kind)| Cell {
            object,
            place,
            value: graph.constant(arithmetic::zero(kind.stack_kind())),
            is_final: false,
        }));
        cells.drain(..cells.len().saturating_sub(MAX_CELLS));
    }

    /// Looks through the nodes made since last time for uses that let an object out of sight. Blocks are parsed after
    /// all that precede them, so this finds every use that can have happened.
    fn find_escapes(&mut self) {
        let (graph, staging) = (&self.phase.graph, &mut self.phase.staging);
        for node in graph.nodes_since(std::mem::replace(&mut staging.examined, graph.node_count())) {
            let exposed = match graph.op(node) {
                Op::State { .. } | Op::Pi(_) | Op::Load(_) | Op::ArrayLength | Op::MirrorOf => continue,
                Op::Compare(_) | Op::InstanceOf(_) | Op::Storable => continue,
                Op::Store { .. } => &graph.inputs(node)[2..],
                _ => graph.inputs(node),
            };
            let objects = exposed.iter().filter_map(|input| input.some()).map(|input| graph.original(input));
            staging.escaped.extend(objects.filter(|&object| graph.op(object).allocates()));
        }
    }

    /// The value in a place of an object, if it is known.
    pub fn recall(&mut self, contents: &Contents, object: NodeId, place: u32) -> Option<NodeId> {
        let object = self.phase.graph.original(object);
        let cell = contents.cells()[contents.find(object, place)?];
        cell.value.some().filter(|_| cell.is_final || !self.has_escaped(object))
    }

    pub fn has_escaped(&mut self, object: NodeId) -> bool {
        self.find_escapes();
        self.phase.staging.escaped.contains(&object)
    }

    /// Notes a store of a value of this kind. Without a place, it may be to any.
    pub fn remember(&mut self, object: NodeId, place: Option<u32>, (value, kind): (NodeId, Kind), is_final: bool) {
        let (graph, contents) = (&mut self.phase.graph, &mut self.path.frame.contents);
        let object = graph.original(object);
        if !contents.cells().iter().any(|cell| cell.object == object) {
            return;
        }
        let value = if kind == kind.stack_kind() { value } else { graph.convert(value, kind) };
        for cell in contents.edit().iter_mut().filter(|cell| cell.object == object) {
            match place {
                None => cell.value = NodeId::NONE,
                Some(place) if place == cell.place => (cell.value, cell.is_final) = (value, is_final),
                Some(_) => {}
            }
        }
    }

    /// Drops what a loop that loads these locals could change: it can reach no other object that has not escaped.
    pub fn forget_in_loop(&mut self, read: Locals) {
        let (graph, frame) = (&self.phase.graph, &mut self.path.frame);
        let slots = frame.slots.iter().enumerate();
        let in_reach = slots.filter(|&(slot, _)| slot >= frame.locals || read & local(slot) != 0);
        let reached: Vec<_> = in_reach.map(|(_, &value)| graph.original(value)).collect();
        frame.contents.edit().retain(|cell| cell.is_final || !reached.contains(&cell.object));
    }
}
