//! Calls: finding their targets by stamp, class hierarchy or profile, and inlining them.

use smallvec::SmallVec;
use sunda_classfile::descriptor;
use sunda_ir::{BinaryOp, NodeId, ObjectStamp, Op, Relation, Rule, Stamp, TypeTest};
use sunda_meta::{
    Assumption, CallInfo, ClassId, Dispatch, Effort, Intrinsic, Kind, MethodId, RawAccess, RawAction, Reason, layout,
};

use crate::CallSite;
use crate::frame::{FrameStateBuilder, Path, Paths};
use crate::method::{MethodFacts, RARE};
use crate::parser::{BytecodeParser, Caller, Coverage, Exits, Parsed, Stop};

type Arguments = SmallVec<NodeId, 8>;

/// A class gets its own test at a call if it has this share of the receivers, or if all the classes get one.
const FREQUENT: f32 = 0.07;

/// The share of objects that are taken to be asked for their identity hash for the first time.
const UNHASHED: f32 = 0.05;

/// One class of receiver at a polymorphic call.
struct Receiver {
    class: ClassId,
    target: MethodId,
    share: f32,
}

impl BytecodeParser<'_, '_> {
    pub fn invoke(&mut self, index: u16) -> Parsed<NodeId> {
        // Baseline code runs an intrinsic without loading its class, so that says nothing of whether it has run.
        let member = self.method.body.pool.method(index);
        let least = member.ok().and_then(|it| Intrinsic::find(it.class, it.name, it.descriptor)).map(|_| Effort::Load);
        let call = self.resolve(|host, method, bci, effort| host.resolve_call(method, bci, least.unwrap_or(effort)))?;
        let info = self.host.method(call.method);
        if info.is_static() && info.intrinsic.is_none() {
            self.initialize(info.holder)?;
        }
        let kinds: SmallVec<Kind, 16> = info.argument_kinds().collect();
        let mut arguments: Arguments = kinds.iter().rev().map(|&kind| self.pop(kind)).collect();
        arguments.reverse();
        if let Some((linked, count)) = self.linked_call(call.method, &arguments) {
            arguments.truncate(count);
            return self.call(linked, arguments);
        }
        self.call(call, arguments)
    }

    fn call(&mut self, call: CallInfo, mut arguments: Arguments) -> Parsed<NodeId> {
        if !self.host.method(call.method).is_static() {
            arguments[0] = self.non_null(arguments[0])?;
        }
        if call.dispatch == Dispatch::Direct {
            return self.call_direct(call.method, &arguments, 1.0);
        }
        let (receivers, is_complete) = self.frequent_receivers(call, arguments[0]);
        match self.static_target(call, arguments[0]) {
            Some(target) => {
                self.graph().report(Rule::Devirtualize);
                self.call_direct(target, &arguments, 1.0)
            }
            None if receivers.is_empty() => Ok(self.emit_call(call, &arguments)),
            None => self.call_by_class(call, arguments, &receivers, is_complete),
        }
    }

    fn static_target(&mut self, call: CallInfo, receiver: NodeId) -> Option<MethodId> {
        let (host, stamp) = (self.host, self.graph().object_stamp(receiver));
        if let Some(class) = stamp.exact_class() {
            return host.select(call, class);
        }
        let declared = match call.dispatch {
            Dispatch::Interface { interface, .. } => interface,
            _ => host.method(call.method).holder,
        };
        // The verifier has checked the receiver of a virtual call, but not that of an interface call.
        let is_checked = matches!(call.dispatch, Dispatch::Virtual { .. }) && !host.class(declared).is_interface();
        let receiver =
            stamp.class.filter(|&class| host.is_subtype(class, declared)).or(is_checked.then_some(declared))?;
        let target = self.phase.request.speculate.then(|| host.unique_target(call, receiver))??;
        self.graph().assume(Assumption { call, receiver, target });
        Some(target)
    }

    /// The classes worth a test, and whether they may be taken to be all.
    fn frequent_receivers(&self, call: CallInfo, receiver: NodeId) -> (SmallVec<Receiver, 4>, bool) {
        let Some(types) = self.method.types(self.bci) else { return (SmallVec::new(), false) };
        let stamp = self.phase.graph.object_stamp(receiver);
        let can_be =
            |class| stamp.decide_class(self.host, TypeTest { class, exact: true, null_passes: false }) != Some(false);
        let rows = || types.rows.iter().filter(|row| can_be(row.0));
        let total = (rows().map(|row| row.1).sum::<u64>() + types.others).max(1) as f32;
        let found = rows().filter_map(|&(class, count)| {
            Some(Receiver { class, target: self.host.select(call, class)?, share: count as f32 / total })
        });
        let mut receivers: SmallVec<_, 4> = found.collect();
        let is_complete = types.others == 0 && receivers.len() == rows().count();
        receivers.retain(|receiver| is_complete || receiver.share >= FREQUENT);
        (receivers, is_complete && self.may_speculate(Reason::Type))
    }

    fn call_by_class(
        &mut self,
        call: CallInfo,
        mut arguments: Arguments,
        receivers: &[Receiver],
        is_complete: bool,
    ) -> Parsed<NodeId> {
        self.graph().report(Rule::SpeculateType);
        let (object, mut remaining, mut outcomes) = (arguments[0], 1.0, Paths::new());
        let mut rest = Some(self.path.clone());
        for (index, receiver) in receivers.iter().enumerate() {
            let Some(path) = rest.take() else { break };
            self.path = path;
            let refined = if is_complete && index + 1 == receivers.len() {
                self.guard_class(object, receiver.class, false)
            } else {
                let test = TypeTest { class: receiver.class, exact: true, null_passes: false };
                let condition = self.graph().add(Op::InstanceOf(test), &[object]);
                let [hit, miss] = self.split(condition, (receiver.share / remaining).clamp(RARE, 1.0 - RARE));
                (rest, remaining) = (miss, (remaining - receiver.share).max(RARE));
                hit.ok_or(Stop::Ended).map(|path| {
                    self.path = path;
                    self.refine(
                        object,
                        ObjectStamp::instance(receiver.class),
                        self.phase.graph.block(self.path.block).begin,
                    )
                })
            };
            let result = refined.and_then(|refined| {
                arguments[0] = refined;
                self.call_direct(receiver.target, &arguments, receiver.share.into())
            });
            match result {
                Ok(value) => outcomes.push(self.path_with(value)),
                Err(Stop::Ended) => {}
                Err(error) => return Err(error),
            }
        }
        if let Some(path) = rest {
            (self.path, arguments[0]) = (path, object);
            let value = self.emit_call(call, &arguments);
            outcomes.push(self.path_with(value));
        }
        self.merge_results(outcomes)
    }

    fn merge_results(&mut self, outcomes: Paths) -> Parsed<NodeId> {
        self.path = Path::merge(self.graph(), outcomes).ok_or(Stop::Ended)?;
        Ok(self.path.frame.slots.pop().expect("the result was pushed"))
    }

    /// Reads the hash from the object's header, and calls the method only if that has none yet.
    fn identity_hash(&mut self, method: MethodId, object: NodeId) -> Parsed<NodeId> {
        self.graph().report(Rule::Intrinsic);
        let mark = self.load_header_word(object, layout::object::MARK);
        let hash = self.graph().binary_with(BinaryOp::Ushr, mark, layout::object::HASH_SHIFT.into());
        let is_missing = self.graph().compare_with(Relation::Equal, hash, 0);
        let mut outcomes = Paths::new();
        for (path, is_missing) in self.split(is_missing, UNHASHED).into_iter().flatten().zip([true, false]) {
            self.path = path;
            let call = CallInfo { method, dispatch: Dispatch::Direct };
            let value = if is_missing { self.emit_call(call, &[object]) } else { hash };
            outcomes.push(self.path_with(value));
        }
        self.merge_results(outcomes)
    }

    /// `Object.<init>`, which is called only if the class of `object` has a finalizer.
    fn construct_object(&mut self, method: MethodId, object: NodeId) -> Parsed<NodeId> {
        self.graph().report(Rule::Intrinsic);
        let has_finalizer = match self.graph().object_stamp(object).exact_class() {
            Some(class) if !self.host.class(class).has_finalizer() => return Ok(NodeId::NONE),
            _ => {
                let class_word = self.load_header_word(object, layout::object::CLASS);
                self.graph().binary_with(BinaryOp::And, class_word, layout::object::HAS_FINALIZER.into())
            }
        };
        let is_plain = self.graph().compare_with(Relation::Equal, has_finalizer, 0);
        if self.may_speculate(Reason::Intrinsic) {
            return self.guard(is_plain, true, Reason::Intrinsic).map(|_| NodeId::NONE);
        }
        let mut outcomes = Paths::new();
        for (path, is_plain) in self.split(is_plain, 1.0 - RARE).into_iter().zip([true, false]) {
            let Some(path) = path else { continue };
            self.path = path;
            if !is_plain {
                self.emit_call(CallInfo { method, dispatch: Dispatch::Direct }, &[object]);
            }
            outcomes.push(self.path_with(NodeId::NONE));
        }
        self.merge_results(outcomes)
    }

    fn load_header_word(&mut self, object: NodeId, offset: i32) -> NodeId {
        let access = RawAccess { action: RawAction::Load, kind: Kind::Int, ordered: false };
        let inputs = [object, self.graph().integer(Kind::Long, offset.into())];
        self.append(Op::Raw { access, within: None }, &inputs, Stamp::of(Kind::Int))
    }

    fn path_with(&mut self, result: NodeId) -> Path {
        self.path.frame.slots.push(result);
        self.path.take()
    }

    fn call_direct(&mut self, target: MethodId, arguments: &[NodeId], share: f64) -> Parsed<NodeId> {
        let intrinsic = self.host.method(target).intrinsic;
        if intrinsic == Some(Intrinsic::IdentityHash) && self.graph().object_stamp(arguments[0]).is_non_null() {
            return self.identity_hash(target, arguments[0]);
        }
        if intrinsic == Some(Intrinsic::ObjectInit) {
            return self.construct_object(target, arguments[0]);
        }
        if let Some(intrinsic) = intrinsic
            && let Some(value) = self.intrinsic(intrinsic, arguments)?
        {
            self.graph().report(Rule::Intrinsic);
            return Ok(value);
        }
        if let Some(value) = self.make_box(target, arguments) {
            return Ok(value);
        }
        if let Some(callee) = self.inlinable(target, arguments, share) {
            return self.inline(&callee, arguments, share).map(|result| self.note_box(target, arguments, result));
        }
        Ok(self.emit_call(CallInfo { method: target, dispatch: Dispatch::Direct }, arguments))
    }

    fn emit_call(&mut self, call: CallInfo, arguments: &[NodeId]) -> NodeId {
        let (info, coverage) = (self.host.method(call.method), self.coverage());
        let stamp = self.declared_stamp(info.holder, descriptor::result(&info.descriptor));
        let inputs: Arguments = arguments.iter().copied().chain([self.state_during()]).collect();
        let node = self.effect(Op::Call { call, unwinds: coverage == Coverage::Unwinds }, &inputs, stamp);
        if coverage == Coverage::Handles && self.expects(Reason::Exception) {
            let (graph, block) = (&mut self.phase.graph, self.path.block);
            graph.terminate(block, Op::Catch, &[]);
            let [normal, handler] = [1.0 - RARE, RARE].map(|probability| graph.add_successor(block, probability));
            let exception = graph.append(handler, Op::Exception, &[], Stamp::Object(ObjectStamp::NON_NULL));
            self.throw_from(handler, exception);
            self.path.block = normal;
        }
        if stamp == Stamp::Void { NodeId::NONE } else { node }
    }
}

impl<'h> BytecodeParser<'_, 'h> {
    fn inlinable(
        &mut self,
        target: MethodId,
        arguments: &[NodeId],
        share: f64,
    ) -> Option<std::rc::Rc<MethodFacts<'h>>> {
        let graph = &self.phase.graph;
        let is_known = |&&argument: &&NodeId| {
            matches!(graph.op(graph.original(argument)), Op::Constant(_) | Op::New(_) | Op::Box(..))
        };
        let mut site = CallSite {
            callee_bytes: self.host.body(target)?.code.bytes.len(),
            depth: self.phase.active.len() - 1 - self.staged_depth(),
            recursion: self.phase.active.iter().filter(|&&active| active == target).count(),
            frequency: self.frequency() * share,
            is_profiled: self.phase.request.speculate,
            callee_has_loops: false,
            callee_code_bytes: self.host.code_bytes(target),
            hottest: self.phase.hottest,
            known_arguments: arguments.iter().filter(is_known).count(),
            graph_nodes: graph.node_count(),
            hint: self.host.inlining_hint(target),
        };
        // The first answer saves the analysis of a callee that is refused however well it turns out.
        let mut callee = None;
        let staged = self.staged_inlining(target, arguments, site.callee_bytes);
        let decision = staged.unwrap_or_else(|| (self.phase.policy)(&site)).and_then(|_| {
            self.host.pairs_monitors(target).then_some(()).ok_or("its monitors may not pair up")?;
            let facts = callee.insert(self.phase.facts(target).ok_or("its bytecode exceeds a limit")?);
            (site.is_profiled, site.callee_has_loops) = (facts.profile.is_some(), facts.blocks.has_loops());
            staged.unwrap_or_else(|| (self.phase.policy)(&site))
        });
        tracing::debug!(
            target: "sunda::inline",
            caller = self.host.method_name(self.method.id),
            method_id = self.method.id.0,
            bci = self.bci,
            line = self.method.body.code.line_at(self.bci),
            callee = self.host.method_name(target),
            inlined = decision.is_ok(),
            reason = decision.unwrap_or_else(|reason| reason),
        );
        callee.filter(|_| decision.is_ok())
    }

    fn inline(&mut self, callee: &MethodFacts<'h>, arguments: &[NodeId], share: f64) -> Parsed<NodeId> {
        self.graph().report(Rule::Inline);
        let caller = Caller {
            state: self.state_during(),
            restart: self.path.restart,
            coverage: self.coverage(),
            frequency: self.frequency() * share,
            is_staged: self.is_staged,
        };
        let mut parser = BytecodeParser::new(self.phase, callee, caller, self.path.block);
        parser.path.frame.contents = self.path.frame.contents.clone();
        parser.enter(arguments);
        let Exits { returned, thrown } = parser.parse()?;
        self.phase.graph.position = self.position();
        if let Some(Path { block, frame, .. }) = thrown {
            self.throw_from(block, frame.slots[0]);
        }
        let Path { block, frame: FrameStateBuilder { slots, contents, .. }, restart } = returned.ok_or(Stop::Ended)?;
        (self.path.block, self.path.frame.contents) = (block, contents);
        // A state inside the callee would keep its locals alive.
        if restart != self.path.restart {
            self.path.restart = NodeId::NONE;
        }
        Ok(slots[0])
    }
}
