//! Builds a graph from its text form, for tests. Nodes and blocks keep their ids, and nothing is simplified.
//!
//! It takes the exact form, and defaults for most of what the short form leaves out. A floating node may also omit its
//! stamp, and a block everything after its colon but the order of several predecessors.

mod cursor;
mod labels;

use rustc_hash::FxHashMap;
use sunda_meta::{ClassId, Host, MethodId, Resume};

use super::default_resume;
use crate::{BlockId, Category, Id, NodeId, Op, Place, Stage, Stamp, StructuredGraph};
use cursor::{Cursor, Parsed};
use labels::Label;

/// The ids in a text must be less than this, since the graph gets a node or a block for each one below the largest.
const MAX_ID: usize = 1 << 23;

/// Resolves the names that a text gives without an id.
pub trait Symbols {
    /// `name` is as in `java.lang.String` and `int[]`.
    fn find_class(&self, name: &str) -> Option<ClassId>;
    /// `name` is as in `java.lang.String.length`.
    fn find_method(&self, name: &str) -> Option<MethodId>;
}

/// Knows no name, which serves for the exact form.
impl Symbols for () {
    fn find_class(&self, _: &str) -> Option<ClassId> {
        None
    }

    fn find_method(&self, _: &str) -> Option<MethodId> {
        None
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("line {line}: {message}")]
    Syntax { line: usize, message: String },
    #[error("the graph is malformed: {0}")]
    Malformed(String),
}

struct Parser<'s, 'h> {
    graph: StructuredGraph<'h>,
    symbols: &'s dyn Symbols,
    /// The block that is being read, and whether it has had a node.
    block: BlockId,
    has_nodes: bool,
    /// The blocks that the text defines, each with the predecessors and the probability that it states.
    headers: Vec<(BlockId, Option<Vec<BlockId>>, Option<f32>)>,
    /// Equal parts of frame states are one node.
    state_parts: FxHashMap<(Op, Vec<NodeId>), NodeId>,
    virtual_objects: FxHashMap<u32, NodeId>,
}

/// The id in a word such as `v7` or `b2`.
fn find_id<T: Id>(word: &str, prefix: char) -> Option<T> {
    word.strip_prefix(prefix)?.parse().ok().filter(|&index| index < MAX_ID).map(T::new)
}

fn read_block(input: &mut Cursor<'_>) -> Parsed<BlockId> {
    input.read_with("a block", |word| find_id(word, 'b'))
}

/// Puts back the absent inputs that the short form leaves out.
fn restore_absent_inputs(op: Op, inputs: &mut Vec<NodeId>) {
    let count = match op {
        Op::Return => 1,
        Op::Pi(_) | Op::Carve { .. } | Op::CreateFault(_) => 2,
        Op::Divide { .. } | Op::Load(_) | Op::Store { .. } => 3,
        Op::StoreIf { .. } => 4,
        _ => 0,
    };
    if inputs.len() < count {
        if let Op::Load(access) | Op::Store { access, .. } | Op::StoreIf { access, .. } = op {
            match access.place {
                Place::Static { .. } => _ = inputs.splice(..0, [NodeId::NONE; 2]),
                Place::Field { .. } => inputs.insert(inputs.len().min(1), NodeId::NONE),
                Place::Element(_) => {}
            }
        }
        inputs.resize(count, NodeId::NONE);
    }
}

impl<'h> StructuredGraph<'h> {
    /// Parses the text form of a graph of `method`, and verifies the result. `//` starts a comment.
    pub fn parse(host: &'h dyn Host, method: MethodId, text: &str, symbols: &dyn Symbols) -> Result<Self, ParseError> {
        let lines = || (1..).zip(text.lines().map(|line| line.split_once("//").map_or(line, |parts| parts.0)));
        let count_ids = |prefix| {
            let words = lines().flat_map(|(_, line)| line.split(|character: char| !character.is_ascii_alphanumeric()));
            words.filter_map(|word| find_id::<NodeId>(word, prefix)).map(|id| id.index() + 1).max().unwrap_or(0)
        };
        // Each id gets a dead node, which its line replaces. So a line may use the nodes of later ones.
        let mut graph = Self::new(host, method);
        graph.delete(graph.block(graph.entry()).begin);
        (1..count_ids('v')).for_each(|_| _ = graph.create(Op::Dead, &[], Stamp::Void));
        (1..count_ids('b')).for_each(|_| _ = graph.add_block());
        for block in graph.blocks.ids() {
            let begin = std::mem::replace(&mut graph.blocks[block].begin, NodeId::NONE);
            graph.delete(begin);
            graph.set_block(begin, BlockId::NONE);
        }
        let (headers, state_parts, virtual_objects) = Default::default();
        let mut parser =
            Parser { graph, symbols, block: BlockId::NONE, has_nodes: false, headers, state_parts, virtual_objects };
        for (line, text) in lines() {
            parser.read_line(Cursor::new(text)).map_err(|message| ParseError::Syntax { line, message })?;
        }
        parser.finish().map_err(ParseError::Malformed)
    }
}

impl<'h> Parser<'_, 'h> {
    fn read_line(&mut self, mut input: Cursor<'_>) -> Parsed<()> {
        if input.accept_word("stage") {
            input.expect_word("low")?;
            self.graph.stage = Stage::Low;
        } else if let Ok(block) = read_block(&mut input) {
            self.read_header(&mut input, block)?;
        } else if !input.is_at_end() {
            self.read_node(&mut input)?;
        }
        if input.is_at_end() { Ok(()) } else { Err(input.describe_mismatch("the end of the line")) }
    }

    fn read_header(&mut self, input: &mut Cursor<'_>, block: BlockId) -> Parsed<()> {
        if self.graph.is_block_alive(block) {
            return Err(format!("{block} is defined twice"));
        }
        input.expect(':')?;
        let (mut predecessors, mut probability) = (None, None);
        loop {
            if input.accept_word("from") {
                predecessors = Some(input.read_list(['[', ']'], read_block)?);
            } else if input.accept_word("probability") {
                probability = Some(input.read_number()?);
            } else if input.accept_word("depth") || input.accept_word("frequency") {
                // This and the next follow from the rest.
                input.read_number::<f64>()?;
            } else if input.accept_word("loop") {
                input.expect_word("header")?;
            }
            if !input.accept(',') {
                break;
            }
        }
        self.headers.push((block, predecessors, probability));
        let begin = self.graph.create(Op::Begin, &[], Stamp::Void);
        self.graph.set_block(begin, block);
        (self.graph.blocks[block].begin, self.block, self.has_nodes) = (begin, block, false);
        Ok(())
    }

    fn read_value(&mut self, input: &mut Cursor<'_>) -> Parsed<NodeId> {
        if input.accept_word("_") {
            Ok(NodeId::NONE)
        } else if let Some(node) = input.accept_with(|word| find_id(word, 'v')) {
            Ok(node)
        } else if let Some(id) = input.accept_with(|word| word.strip_prefix('#')?.parse().ok()) {
            Ok(self.get_virtual_object(id))
        } else {
            let constant = input.read_with("a value", |word| self.find_constant(word))?;
            Ok(self.graph.constant(constant))
        }
    }

    /// The node is dead until a snapshot gives its class.
    fn get_virtual_object(&mut self, id: u32) -> NodeId {
        *self.virtual_objects.entry(id).or_insert_with(|| self.graph.create(Op::Dead, &[], Stamp::Void))
    }

    fn add_state_part(&mut self, op: Op, first: NodeId, rest: Vec<NodeId>) -> NodeId {
        let inputs = [first].into_iter().chain(rest).collect();
        *self
            .state_parts
            .entry((op, inputs))
            .or_insert_with_key(|(_, inputs)| self.graph.create(op, inputs, Stamp::Void))
    }

    fn read_state(&mut self, input: &mut Cursor<'_>, op: Op) -> Parsed<NodeId> {
        let (mut frames, mut snapshots) = (Vec::new(), Vec::new());
        while frames.is_empty() || !(input.is_at_end() || input.is_at('#')) {
            let position = self.read_position(input)?;
            let resume = match () {
                () if input.accept_word("during") => Resume::During,
                () if input.accept_word("before") => Resume::Before,
                () => default_resume(op, frames.is_empty()),
            };
            frames.push((Op::State { position, resume }, input.read_list(['[', ']'], |input| self.read_value(input))?));
        }
        let innermost =
            frames.into_iter().rfold(NodeId::NONE, |outer, (op, values)| self.add_state_part(op, outer, values));
        while let Some(id) = input.accept_with(|word| word.strip_prefix('#')?.parse().ok()) {
            let (object, class, cache) =
                (self.get_virtual_object(id), self.read_class(input)?, labels::read_cache(input)?);
            self.graph.set_op(object, Op::Virtual { id, class, cache });
            let locks = if input.accept_word("locked") { input.read_number()? } else { 0 };
            let fields = input.read_list(['{', '}'], |input| self.read_value(input))?;
            snapshots.push(self.add_state_part(Op::Snapshot { locks }, object, fields));
        }
        Ok(if snapshots.is_empty() { innermost } else { self.add_state_part(Op::Removed, innermost, snapshots) })
    }

    fn read_node(&mut self, input: &mut Cursor<'_>) -> Parsed<()> {
        if self.block.is_none() || self.graph.block(self.block).terminator.is_some() {
            return Err(input.describe_mismatch("a block"));
        }
        let node = match input.accept_with(|word| find_id(word, 'v')) {
            Some(node) if !self.graph.is_dead(node) => return Err(format!("{node} is defined twice")),
            Some(node) => input.expect('=').map(|()| node)?,
            None => self.graph.create(Op::Dead, &[], Stamp::Void),
        };
        let mut label = self.read_label(input)?;
        let mut inputs = Vec::new();
        if input.is_at('(') {
            inputs = input.read_list(['(', ')'], |input| self.read_value(input))?;
        }
        let stamp = input.accept(':').then(|| self.read_stamp(input)).transpose()?;
        let position = input.accept_word("at").then(|| self.read_position(input)).transpose()?;
        if let Label::Complete(Op::Unlock { checked }) = &mut label {
            *checked = input.is_at(';');
        }
        // Only a speculation depends on the position, which in turn may depend on the state.
        let draft = label.complete(stamp.unwrap_or(Stamp::Void), self.graph.position);
        restore_absent_inputs(draft, &mut inputs);
        let state =
            draft.has_state().then(|| input.expect(';').and_then(|()| self.read_state(input, draft))).transpose()?;
        let position = position.unwrap_or(self.graph.default_position(state));
        let mut op = label.complete(stamp.unwrap_or(Stamp::Void), position);
        if op.category() == Category::Terminator {
            op = self.read_successors(input, op)?;
        }
        let graph = &mut self.graph;
        graph.set_op(node, op);
        graph.set_position(node, position);
        inputs.into_iter().chain(state).for_each(|value| graph.push_input(node, value));
        let stamp = match stamp {
            None if op.category() == Category::Floating => graph.infer_stamp(op, graph.operands(node)),
            stamp => stamp.unwrap_or(Stamp::Void),
        };
        graph.set_stamp(node, stamp);
        self.place_node(node);
        Ok(())
    }

    fn place_node(&mut self, node: NodeId) {
        let (graph, block, is_first) = (&mut self.graph, self.block, !std::mem::replace(&mut self.has_nodes, true));
        match graph.op(node) {
            op if op.category() == Category::Floating => return graph.number_value(node),
            Op::Begin if is_first => {
                let unnamed = std::mem::replace(&mut graph.blocks[block].begin, node);
                graph.delete(unnamed);
            }
            Op::Phi => graph.blocks[block].phis.push(node),
            op if op.category() == Category::Terminator => graph.blocks[block].terminator = node,
            _ => graph.blocks[block].body.push(node),
        }
        graph.set_block(node, block);
    }

    /// Adds the edges of the current block, and returns `op` with its cases if it is a switch.
    fn read_successors(&mut self, input: &mut Cursor<'_>, mut op: Op) -> Parsed<Op> {
        let mut successors = Vec::new();
        if let Op::Switch(_) = op {
            let mut cases = Vec::new();
            while !input.accept_word("default") {
                cases.push((input.read_number()?, input.expect(':').and_then(|()| read_block(input))?));
            }
            let default = input.expect(':').and_then(|()| read_block(input))?;
            if input.accept_word("order") {
                successors = input.read_list(['[', ']'], read_block)?;
            }
            for target in cases.iter().map(|case| case.1).filter(|&target| target != default).chain([default]) {
                successors.extend(Some(target).filter(|target| !successors.contains(target)));
            }
            let find_index = |target| successors.iter().take_while(|&&successor| successor != target).count() as u32;
            op = self.graph.add_switch(cases.into_iter().map(|(key, target)| (key, find_index(target))).collect());
        }
        successors.extend(std::iter::from_fn(|| read_block(input).ok()));
        successors.into_iter().for_each(|successor| self.graph.add_edge(self.block, successor));
        Ok(op)
    }

    fn finish(self) -> Parsed<StructuredGraph<'h>> {
        let mut graph = self.graph;
        if !graph.is_block_alive(graph.entry()) {
            return Err("there is no block b0".into());
        }
        for (block, stated, probability) in self.headers {
            let predecessors = &mut graph.blocks[block].predecessors;
            if let Some(stated) = stated {
                if stated.len() != predecessors.len() || !predecessors.iter().all(|from| stated.contains(from)) {
                    return Err(format!("{block} is reached from {predecessors:?}, not from {stated:?}"));
                }
                *predecessors = stated.into();
            }
            let sibling_count = predecessors.first().copied().map_or(1, |from| graph.block(from).successors.len());
            graph.set_probability(block, probability.unwrap_or(1.0 / sibling_count as f32));
        }
        graph.changed.clear();
        graph.verify().map(|()| graph)
    }
}
