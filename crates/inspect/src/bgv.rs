//! Graal's binary graph format, version 7.0, which the Ideal Graph Visualizer and Seafoam read.
//!
//! A file is one group, with a graph for each phase. Fixed nodes are chained by successor edges, as Graal's are.

use std::collections::HashMap;

use sunda_classfile::descriptor;
use sunda_ir::NodeId;
use sunda_meta::{MetadataProvider, MethodId, Position};

use crate::snapshot::{Family, Node, Snapshot, number};

const BEGIN_GROUP: u8 = 0;
const BEGIN_GRAPH: u8 = 1;
const CLOSE_GROUP: u8 = 2;
const POOL_NEW: u8 = 0;
const POOL_NULL: u8 = 5;
const PROPERTY_POOL: u8 = 0;
const PROPERTY_INT: u8 = 1;
/// Readers keep this many entries. Later ones take the places of the oldest.
const POOL_SIZE: usize = 8000;
const NO_NODE: i32 = -1;

const INPUT_TYPE: &str = "org.graalvm.compiler.nodeinfo.InputType";
const INPUT_TYPES: [&str; 3] = ["Value", "Guard", "State"];
/// One for each input type.
const INPUT_NAMES: [&str; 3] = ["values", "anchor", "state"];

#[derive(Clone, PartialEq, Eq, Hash)]
enum Entry {
    Text(String),
    InputType(usize),
    Class(String),
    Method(MethodId),
    NodeClass(String),
    Signature(MethodId),
    Position(MethodId, u32),
}

impl Entry {
    fn tag(&self) -> u8 {
        match self {
            Self::Text(_) => 1,
            Self::InputType(_) => 2,
            Self::Class(_) => 3,
            Self::Method(_) => 4,
            Self::NodeClass(_) => 6,
            Self::Signature(_) => 8,
            Self::Position(..) => 9,
        }
    }
}

struct Writer<'h> {
    host: &'h dyn MetadataProvider,
    bytes: Vec<u8>,
    /// How many entries were written before each one.
    pool: HashMap<Entry, usize>,
    entries: usize,
}

pub fn graph_bgv(host: &dyn MetadataProvider, method: MethodId, snapshots: &[Snapshot]) -> Vec<u8> {
    let mut writer = Writer { host, bytes: b"BIGV\x07\x00".to_vec(), pool: HashMap::new(), entries: 0 };
    writer.bytes.push(BEGIN_GROUP);
    writer.text(&host.method_name(method));
    writer.text(&host.method(method).name);
    writer.entry(Entry::Method(method));
    writer.int(0);
    writer.short(0);
    snapshots.iter().zip(0..).for_each(|(snapshot, id)| writer.graph(id, snapshot));
    writer.bytes.push(CLOSE_GROUP);
    writer.bytes
}

impl Writer<'_> {
    fn int(&mut self, value: i32) {
        self.bytes.extend(value.to_be_bytes());
    }

    fn short(&mut self, value: usize) {
        self.bytes.extend((value as u16).to_be_bytes());
    }

    fn counted(&mut self, bytes: &[u8]) {
        self.int(bytes.len() as i32);
        self.bytes.extend(bytes);
    }

    fn ints(&mut self, values: impl ExactSizeIterator<Item = i32>) {
        self.int(values.len() as i32);
        values.for_each(|value| self.int(value));
    }

    /// The format has no room for more edges than a short can count.
    fn edges(&mut self, nodes: &[NodeId]) {
        let nodes = &nodes[..nodes.len().min(u16::MAX.into())];
        self.short(nodes.len());
        nodes.iter().for_each(|&node| self.int(number(node)));
    }

    fn text(&mut self, text: &str) {
        self.entry(Entry::Text(text.into()));
    }

    fn entry(&mut self, entry: Entry) {
        if let Some(&serial) = self.pool.get(&entry).filter(|&&serial| self.entries - serial < POOL_SIZE) {
            self.bytes.push(entry.tag());
            return self.short(serial % POOL_SIZE);
        }
        self.bytes.push(POOL_NEW);
        self.short(self.entries % POOL_SIZE);
        self.bytes.push(entry.tag());
        self.pool.insert(entry.clone(), self.entries);
        self.entries += 1;
        let host = self.host;
        match entry {
            Entry::Text(text) => self.counted(text.as_bytes()),
            Entry::InputType(ordinal) => {
                self.entry(Entry::Class(INPUT_TYPE.into()));
                self.int(ordinal as i32);
            }
            Entry::Class(name) => {
                self.counted(name.as_bytes());
                self.bytes.push((name == INPUT_TYPE).into());
                if name == INPUT_TYPE {
                    self.int(INPUT_TYPES.len() as i32);
                    INPUT_TYPES.into_iter().for_each(|name| self.text(name));
                }
            }
            Entry::Method(method) => {
                let info = host.method(method);
                self.entry(Entry::Class(host.class(info.holder).name.replace('/', ".")));
                self.text(&info.name);
                self.entry(Entry::Signature(method));
                self.int(info.flags.bits().into());
                self.counted(host.body(method).map_or(&[], |body| &body.code.bytes));
            }
            Entry::Signature(method) => {
                let text = &host.method(method).descriptor;
                self.short(descriptor::parameters(text).count());
                descriptor::parameters(text).chain([descriptor::result(text)]).for_each(|name| self.text(name));
            }
            Entry::NodeClass(name) => self.node_class(&name),
            Entry::Position(method, bci) => self.position(Position { method, bci }),
        }
    }

    fn node_class(&mut self, name: &str) {
        self.entry(Entry::Class(format!("sunda.ir.{name}Node")));
        self.counted(b"{p#label}");
        self.short(INPUT_NAMES.len());
        for (ordinal, name) in INPUT_NAMES.into_iter().enumerate() {
            let is_list = ordinal == 0;
            self.bytes.push(is_list.into());
            self.text(name);
            self.entry(Entry::InputType(ordinal));
        }
        self.short(1);
        self.bytes.push(true.into());
        self.text("next");
    }

    fn position(&mut self, Position { method, bci }: Position) {
        let host = self.host;
        self.entry(Entry::Method(method));
        self.int(bci as i32);
        let file = host.source_file(host.method(method).holder);
        if let Some((file, line)) = file.zip(host.body(method).and_then(|body| body.code.line_at(bci))) {
            // Readers take this for a URI.
            self.text(&file.replace(|it: char| !it.is_ascii_alphanumeric() && !"._-$".contains(it), "_"));
            self.counted(b"Java");
            [line as i32, -1, -1].into_iter().for_each(|value| self.int(value));
        }
        // The end of the locations, and no caller.
        self.bytes.extend([POOL_NULL; 2]);
    }

    fn property(&mut self, name: &str, value: Entry) {
        self.text(name);
        self.bytes.push(PROPERTY_POOL);
        self.entry(value);
    }

    fn graph(&mut self, id: i32, snapshot: &Snapshot) {
        self.bytes.push(BEGIN_GRAPH);
        self.int(id);
        self.counted(format!("After phase {}", snapshot.phase).as_bytes());
        self.int(0);
        self.short(0);

        let begins: HashMap<_, _> = snapshot.blocks.iter().map(|block| (block.id, block.nodes[0])).collect();
        let mut next = HashMap::new();
        for block in &snapshot.blocks {
            let is_fixed = |node: &&NodeId| snapshot.nodes.get(node).is_some_and(|node| node.block.is_some());
            let mut following: Vec<_> = block.successors.iter().map(|successor| begins[successor]).collect();
            for &node in block.nodes.iter().filter(is_fixed).rev() {
                next.insert(node, std::mem::replace(&mut following, vec![node]));
            }
        }
        self.int(snapshot.nodes.len() as i32);
        for (&id, node) in &snapshot.nodes {
            self.node(id, node, node.block.is_some() && id != snapshot.blocks[0].nodes[0]);
            self.edges(next.get(&id).map_or(&[], Vec::as_slice));
        }

        self.int(snapshot.blocks.len() as i32);
        for block in &snapshot.blocks {
            self.int(number(block.id));
            self.ints(block.nodes.iter().map(|&node| number(node)));
            self.ints(block.successors.iter().map(|&successor| number(successor)));
        }
    }

    fn node(&mut self, id: NodeId, node: &Node, has_predecessor: bool) {
        let (class, category) = match (node.family, node.label.split(|it: char| !it.is_alphabetic()).next()) {
            (Family::Constant, _) | (_, None) => ("Constant", "floating"),
            (Family::Phi, Some(class @ "Phi")) => (class, "phi"),
            (Family::State, Some(class)) => (class, "state"),
            (_, Some(class @ "Begin")) => (class, "begin"),
            (_, Some(class @ "Jump")) => (class, "end"),
            (_, Some(class @ ("Branch" | "Switch" | "Catch"))) => (class, "controlSplit"),
            (_, Some(class @ ("Return" | "Throw" | "Deoptimize"))) => (class, "controlSink"),
            (_, Some(class)) => (class, if node.block.is_some() { "fixed" } else { "floating" }),
        };
        self.int(number(id));
        self.entry(Entry::NodeClass(class.into()));
        self.bytes.push(has_predecessor.into());
        self.short(5);
        self.property("label", Entry::Text(node.label.clone()));
        self.property("category", Entry::Text(category.into()));
        self.property("stamp", Entry::Text(node.stamp.clone()));
        self.property("nodeSourcePosition", Entry::Position(node.position.method, node.position.bci));
        self.text("bci");
        self.bytes.push(PROPERTY_INT);
        self.int(node.position.bci as i32);

        let mut values = node.operands().to_vec();
        let anchor = node.anchor.filter(|&index| index < values.len()).map(|index| values.remove(index));
        self.edges(&values);
        self.int(anchor.map_or(NO_NODE, number));
        self.int(node.inputs.last().filter(|_| node.has_state).map_or(NO_NODE, |&state| number(state)));
    }
}
