//! Parses a loop once for each *context*: the constant values of the variables that control it. This is polyvariant
//! specialization of program points (Jones, Gomard and Sestoft), with the variables chosen by trial.
//!
//! If no context is reached again once it has been parsed, the loop unrolls into a line or a tree, and everything that
//! is known flows on. Otherwise the contexts are [wired](super::wiring) into loops of their own. A trial that fails is
//! rolled back and made again with fewer variables; with none left the loop stays as it is.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use sunda_bytecode::{BlockId, BlockKind};
use sunda_ir::{NodeId, Op, Relation, Rule, Stamp};
use sunda_meta::CompileError;

use super::dependence::{Locals, LoopDependence, local};
use super::fresh::Cell;
use super::wiring::{self, Arrivals, Version};
use crate::frame::{Path, Paths};
use crate::parser::BytecodeParser;

/// How far a loop is followed while it reads no constant that it has not read before.
const MAX_IDLE_CONTEXTS: usize = 66;
const MAX_IDLE_NODES: usize = 2000;
const MAX_NESTING: usize = 8;
const MAX_VARIABLES: usize = 12;
/// A variable that is one of this many constants leads to a context for each.
const MAX_CHOICES: usize = 8;

/// A local, or a field of the new object that a local holds.
#[derive(Clone, Copy)]
struct Variable {
    slot: usize,
    field: Option<(NodeId, u32)>,
}

/// For each variable its constant, or `NONE`. Integers come first, so that a program is followed in its own order.
pub type Context = SmallVec<(i64, NodeId), 4>;

enum Failure {
    /// A context was reached again.
    Cycle,
    /// These locals decide nothing at compile time.
    Useless(Locals),
    /// A budget ran out, with the variable at this index taking the most values.
    Budget(usize),
    Irreducible,
}

/// A trial in progress.
pub struct Expansion {
    header: BlockId,
    dependence: Rc<LoopDependence>,
    variables: Vec<Variable>,
    /// The locals on which a test has depended that the parser could decide.
    decisive: Locals,
    failure: Option<Failure>,
}

impl Expansion {
    fn undecisive(&self) -> Locals {
        self.variables.iter().fold(0, |all, variable| all | local(variable.slot)) & !self.decisive
    }
}

/// How much a trial has made since it last read a new constant.
#[derive(Default)]
struct Progress {
    seen: FxHashSet<(NodeId, u32)>,
    reads: usize,
    nodes: usize,
    idle_contexts: usize,
}

impl BytecodeParser<'_, '_> {
    /// Parses a whole loop in contexts, and tells whether it did. Otherwise the paths to its header are as good as before.
    pub fn expand_loop(&mut self, header: BlockId) -> Result<bool, CompileError> {
        let BlockKind::Code { start, .. } = self.method.blocks[header].kind else { return Ok(false) };
        let paths = std::mem::take(&mut self.incoming[header.index()]);
        let Some(entry) = self.merge(paths) else { return Ok(true) };
        let dependence = self.dependence(header);
        let (mut variables, indexing) = self.choose_variables(header, &dependence, &entry);
        let mut has_cycles = false;
        while !variables.is_empty() && self.expansions.len() < MAX_NESTING {
            let mark = self.mark();
            let start_block = self.graph().add_block();
            let dependence = dependence.clone();
            self.expansions.push(Expansion { header, dependence, variables, decisive: 0, failure: None });
            self.try_expansion(Path { block: start_block, ..entry.clone() }, has_cycles, indexing)?;
            let trial = self.expansions.pop().expect("it was just pushed");
            (self.current, variables) = (header, trial.variables);
            self.start_instruction(start);
            let Some(failure) = trial.failure else {
                self.graph().jump(entry.block, start_block);
                self.graph().report(if has_cycles { Rule::CompileInterpreter } else { Rule::UnrollConstantLoop });
                return Ok(true);
            };
            self.roll_back(mark);
            match failure {
                Failure::Cycle => has_cycles = true,
                Failure::Useless(locals) => variables.retain(|variable| locals & local(variable.slot) == 0),
                Failure::Budget(widest) if variables.len() > 1 && self.may_grow() => _ = variables.remove(widest),
                Failure::Budget(_) | Failure::Irreducible => {
                    let is_budget = matches!(failure, Failure::Budget(_));
                    let cause = if is_budget { "unrolling it exceeds the budget" } else { "it jumps into a cycle" };
                    self.note_residue("loop", cause);
                    break;
                }
            }
        }
        self.incoming[header.index()].push(entry);
        Ok(false)
    }

    /// The variables that are constant on entry and may matter, and the locals that index a new array.
    fn choose_variables(
        &mut self,
        header: BlockId,
        dependence: &LoopDependence,
        entry: &Path,
    ) -> (Vec<Variable>, Locals) {
        let (graph, cells) = (&self.phase.graph, entry.frame.contents.cells());
        let locals = || entry.frame.slots[..entry.frame.locals].iter().map(|&value| graph.original(value)).enumerate();
        let followed = locals().filter(|&(_, value)| cells.iter().any(|cell| cell.object == value));
        let followed = followed.fold(0, |all, (slot, _)| all | local(slot));
        let indexing = dependence.accesses.iter().filter(|it| it.0 & followed != 0).fold(0, |all, it| all | it.1);
        let relevant = dependence.tests.iter().fold(indexing, |all, test| all | test);
        let changed = self.method.liveness.changed_in_loop(header);
        let mut variables = Vec::new();
        for (slot, value) in locals().filter(|&(slot, value)| value.is_some() && relevant & local(slot) != 0) {
            if changed.contains(slot as u16) {
                variables.push(Variable { slot, field: None });
            } else if matches!(graph.op(value), Op::New(_)) {
                let fields = cells.iter().filter(|cell| cell.object == value && !cell.is_final);
                variables.extend(fields.map(|cell| Variable { slot, field: Some((value, cell.place)) }));
            }
        }
        variables.retain(|&variable| self.constant_in(entry, variable).is_some());
        variables.truncate(MAX_VARIABLES);
        (variables, indexing)
    }

    fn value_in(&mut self, path: &Path, variable: Variable) -> Option<NodeId> {
        let value = match variable.field {
            Some((object, place)) => self.recall(&path.frame.contents, object, place),
            // The frame that passes through a selector has no locals.
            None => path.frame.slots[..path.frame.locals].get(variable.slot)?.some(),
        };
        Some(self.phase.graph.original(value?))
    }

    fn constant_in(&mut self, path: &Path, variable: Variable) -> Option<NodeId> {
        self.value_in(path, variable).filter(|&value| self.is_static(value))
    }

    /// The context of a path, in the innermost `depth` trials.
    pub fn context(&mut self, path: &Path, depth: usize) -> Context {
        let trials = &self.expansions[self.expansions.len() - depth..];
        let (mut variables, mut context) = (SmallVec::<_, 8>::new(), Context::new());
        trials.iter().for_each(|trial| variables.extend(&trial.variables));
        for variable in variables {
            context.push(match self.constant_in(path, variable) {
                Some(constant) => (self.phase.graph.as_integer(constant).unwrap_or(0), constant),
                None => (i64::MAX, NodeId::NONE),
            });
        }
        context
    }

    /// Learns from the test that ends the current block, which the parser has decided or not.
    pub fn note_test(&mut self, is_decided: bool) {
        let (blocks, current) = (&self.method.blocks, self.current);
        for trial in &mut self.expansions {
            let sources = trial.dependence.test_of(current);
            let is_exit = || blocks.successors(current).iter().any(|&to| !blocks.loop_contains(trial.header, to));
            if is_decided {
                trial.decisive |= sources;
            } else if sources & trial.undecisive() != 0 && is_exit() {
                trial.failure.get_or_insert(Failure::Useless(sources & trial.undecisive()));
            }
        }
    }

    /// Whether what is being parsed will be rolled back.
    pub fn is_in_vain(&self) -> bool {
        self.expansions.iter().any(|trial| trial.failure.is_some())
    }

    fn trial(&mut self) -> &mut Expansion {
        self.expansions.last_mut().expect("a trial is in progress")
    }

    fn fail(&mut self, failure: Failure) {
        self.trial().failure.get_or_insert(failure);
    }

    fn try_expansion(&mut self, entry: Path, has_cycles: bool, indexing: Locals) -> Result<(), CompileError> {
        let header = self.trial().header;
        // In descending order. There are few at a time.
        let mut pending: Vec<(Context, Arrivals)> =
            vec![(self.context(&entry, 1), SmallVec::from([(None, entry.clone())]))];
        let (mut parsed, mut versions) = (FxHashMap::<Context, usize>::default(), Vec::<Version>::new());
        parsed.reserve(14);
        let (reads, nodes) = (self.phase.staging.reads.len(), self.graph().node_count());
        let mut progress = Progress { reads, nodes, ..Progress::default() };
        progress.seen.reserve(28);
        while let Some((context, arrivals)) = pending.pop().filter(|_| !self.is_in_vain()) {
            let number = parsed.len();
            if !self.is_affordable(&mut progress) {
                let distinct = |at: &usize| parsed.keys().map(|key| key[*at]).collect::<FxHashSet<_>>().len();
                self.fail(Failure::Budget((0..context.len()).max_by_key(distinct).unwrap_or(0)));
                break;
            }
            if has_cycles {
                arrivals.iter().for_each(|arrival| self.expose_carried(&arrival.1));
                versions.push(self.open_version(&entry, &context, arrivals));
            } else {
                let paths = arrivals.into_iter().map(|arrival| arrival.1).collect();
                self.path = self.merge(paths).expect("a path led here");
            }
            parsed.insert(context, number);
            self.parse_iteration(header)?;
            let latches = std::mem::take(&mut self.incoming[header.index()]);
            let trial = self.trial();
            let useless = trial.undecisive() & if trial.decisive == 0 { !0 } else { !indexing };
            if number == 0 && useless != 0 && !latches.is_empty() {
                self.fail(Failure::Useless(useless));
            }
            let mut paths = Paths::new();
            latches.into_iter().for_each(|path| self.split_choices(path, &mut paths));
            for path in paths {
                if has_cycles {
                    self.expose_carried(&path);
                }
                let context = self.context(&path, 1);
                match parsed.get(&context) {
                    Some(&version) if has_cycles => versions[version].arrivals.push((Some(number), path)),
                    Some(_) => self.fail(Failure::Cycle),
                    None => match pending.binary_search_by(|other| context.cmp(&other.0)) {
                        Ok(at) => pending[at].1.push((Some(number), path)),
                        Err(at) => pending.insert(at, (context, SmallVec::from([(Some(number), path)]))),
                    },
                }
            }
        }
        if has_cycles && !self.is_in_vain() && wiring::connect(self.graph(), versions).is_none() {
            self.fail(Failure::Irreducible);
        }
        Ok(())
    }

    fn is_affordable(&mut self, progress: &mut Progress) -> bool {
        let (reads, nodes, known) = (&self.phase.staging.reads, self.phase.graph.node_count(), progress.seen.len());
        progress.seen.extend(&reads[std::mem::replace(&mut progress.reads, reads.len())..]);
        progress.idle_contexts += 1;
        if progress.seen.len() > known {
            (progress.nodes, progress.idle_contexts) = (nodes, 0);
        }
        progress.idle_contexts <= MAX_IDLE_CONTEXTS && nodes - progress.nodes <= MAX_IDLE_NODES && self.may_grow()
    }

    /// The slots that may differ from one pass through the header to the next.
    fn carried_slots(&mut self, path: &Path) -> Vec<usize> {
        let (changed, frame) = (self.method.liveness.changed_in_loop(self.trial().header), &path.frame);
        let is_carried = |&slot: &usize| slot >= frame.locals || changed.contains(slot as u16);
        (0..frame.slots.len()).filter(|&slot| frame.slots[slot].is_some()).filter(is_carried).collect()
    }

    /// An object that will be the input of a phi can be written under another name.
    fn expose_carried(&mut self, path: &Path) {
        for slot in self.carried_slots(path) {
            self.phase.staging.escaped.insert(self.phase.graph.original(path.frame.slots[slot]));
        }
    }

    /// Starts a path that knows no more than the context and what the loop cannot change.
    fn open_version(&mut self, entry: &Path, context: &Context, arrivals: Arrivals) -> Version {
        let (header, variables, read) =
            (self.trial().header, self.trial().variables.clone(), self.trial().dependence.read);
        let [head, block] = [(); 2].map(|()| self.graph().add_block());
        self.graph().jump(head, block);
        self.path = Path { block, frame: entry.frame.clone(), restart: NodeId::NONE };
        self.start_block(header);
        self.forget_in_loop(read);
        let known = || variables.iter().zip(context).filter_map(|(variable, value)| Some((variable, value.1.some()?)));
        let fields = known().filter_map(|(variable, value)| Some((variable.field?, value)));
        let cells = self.path.frame.contents.edit();
        for ((object, place), value) in fields {
            cells.retain(|cell| (cell.object, cell.place) != (object, place));
            cells.push(Cell { object, place, value, is_final: false });
        }
        let mut phis = Vec::new();
        for slot in self.carried_slots(entry) {
            let constant = known().find(|(variable, _)| variable.slot == slot && variable.field.is_none());
            let graph = &mut self.phase.graph;
            self.path.frame.slots[slot] = constant.map(|known| known.1).unwrap_or_else(|| {
                phis.push((slot, graph.add_phi(head, &[], Stamp::of(graph.kind(entry.frame.slots[slot])))));
                phis[phis.len() - 1].1
            });
        }
        Version { head, phis, state: self.exact_state(), arrivals }
    }

    /// Where a variable holds one of a few constants, as after `pc = taken ? target : next`, branches to find which.
    fn split_choices(&mut self, mut path: Path, paths: &mut Paths) {
        let found = (0..self.trial().variables.len()).find_map(|index| {
            let variable = self.trial().variables[index];
            let (phi, graph) = (self.value_in(&path, variable)?, &self.phase.graph);
            let mut choices = matches!(graph.op(phi), Op::Phi).then(|| graph.inputs(phi).to_vec())?;
            choices.sort_unstable();
            choices.dedup();
            let are_constant = choices.iter().all(|&choice| graph.as_constant(choice).is_some());
            let is_comparable = !graph.kind(phi).is_floating();
            (are_constant && is_comparable && (2..=MAX_CHOICES).contains(&choices.len())).then_some((phi, choices))
        });
        let Some((phi, choices)) = found else { return paths.push(path) };
        for (index, &choice) in choices.iter().enumerate() {
            let (mut chosen, left) = (path.clone(), choices.len() - index);
            if left > 1 {
                let is_it = self.graph().compare(Relation::Equal, phi, choice);
                [chosen.block, path.block] = self.graph().branch(path.block, is_it, 1.0 / left as f32);
            }
            chosen.frame.refine(phi, choice);
            chosen.frame.contents.edit().iter_mut().filter(|cell| cell.value == phi).for_each(|it| it.value = choice);
            paths.push(chosen);
        }
    }
}
