//! Guards, the checks of instructions, and exceptions.
//!
//! A check is a guard until it has failed. From then on, or without profiles where a handler suggests that it will,
//! it is a branch to code that makes the exception and jumps to the handler.

use sunda_ir::{BlockId, NodeId, ObjectStamp, Op, Stamp, TypeTest};
use sunda_meta::{ClassId, Effort, Fault, Host, Kind, KnownClass, MethodId, Reason, Speculation};

use crate::frame::{FrameStateBuilder, Path};
use crate::method::RARE;
use crate::parser::{BytecodeParser, Coverage, Parsed, Stop};

impl<'h> BytecodeParser<'_, 'h> {
    pub fn may_speculate(&self, reason: Reason) -> bool {
        // The profile of a program's general code says little of one specialization, and leaving that costs more.
        // What the class library has never done, such as handling UTF-16, it is unlikely to do here.
        let is_unwise = self.is_staged
            && matches!(reason, Reason::Unreached | Reason::Unresolved)
            && !self.is_in_library(self.method.id);
        self.phase.request.speculate && !is_unwise && !self.method.has_failed(self.bci, reason)
    }

    /// Whether code is compiled for an exception that this instruction may throw.
    pub fn expects(&self, reason: Reason) -> bool {
        let coverage = self.coverage();
        let is_suggested = coverage == Coverage::Handles && (!self.phase.request.speculate || self.is_staged);
        coverage != Coverage::Unresolved && (is_suggested || self.method.has_failed(self.bci, reason))
    }

    /// Asks the host about this instruction. Without an answer, baseline code takes over.
    pub fn resolve<T>(&mut self, ask: impl Fn(&'h dyn Host, MethodId, u32, Effort) -> Option<T>) -> Parsed<T> {
        let effort = if self.may_speculate(Reason::Unresolved) { Effort::Loaded } else { Effort::Load };
        ask(self.host, self.method.id, self.bci, effort).ok_or_else(|| self.deoptimize(Reason::Unresolved))
    }

    pub fn initialize(&mut self, class: ClassId) -> Parsed {
        // Whoever called a static method of the class has seen to it.
        let info = self.method.info;
        if self.host.is_initialized(class) || (info.is_static() && info.holder == class) {
            return Ok(());
        }
        if self.may_speculate(Reason::Unresolved) {
            return Err(self.deoptimize(Reason::Unresolved));
        }
        let state = self.exact_state();
        self.effect(Op::Initialize(class), &[state], Stamp::Void);
        Ok(())
    }

    pub fn deoptimize(&mut self, reason: Reason) -> Stop {
        self.deoptimize_in(self.path.block, reason);
        Stop::Ended
    }

    /// Ends the current block, or one that has just split from it.
    pub fn deoptimize_in(&mut self, block: BlockId, reason: Reason) {
        let (state, position) = (self.restart_state(), self.position());
        self.graph().terminate(block, Op::Deoptimize(Speculation { position, reason }), &[state]);
    }

    /// Returns the anchor, if one is needed.
    pub fn guard(&mut self, condition: NodeId, expected: bool, reason: Reason) -> Parsed<NodeId> {
        if let Some(outcome) = self.graph().as_integer(condition) {
            return if (outcome != 0) == expected { Ok(NodeId::NONE) } else { Err(self.deoptimize(reason)) };
        }
        let (condition, expected) =
            self.graph().negated(condition).map_or((condition, expected), |plain| (plain, !expected));
        let (state, speculation) = (self.restart_state(), Speculation { position: self.position(), reason });
        Ok(self.append(Op::Guard { expected, speculation }, &[condition, state], Stamp::Void))
    }

    /// Throws unless the condition is as expected. Returns the anchor, if one is needed.
    pub fn check(&mut self, condition: NodeId, expected: bool, fault: Fault, arguments: [NodeId; 2]) -> Parsed<NodeId> {
        let outcome = self.graph().as_integer(condition).map(|outcome| outcome != 0);
        if outcome == Some(expected) || !self.expects(Reason::Fault(fault)) {
            return self.guard(condition, expected, Reason::Fault(fault));
        }
        let mut failed = self.path.block;
        if outcome.is_none() {
            let sides = self.phase.graph.branch(failed, condition, if expected { 1.0 - RARE } else { RARE });
            (self.path.block, failed) = (sides[usize::from(!expected)], sides[usize::from(expected)]);
        }
        let stamp = Stamp::Object(ObjectStamp::instance(self.host.known_class(KnownClass::Fault(fault))));
        let inputs = [arguments[0], arguments[1], self.exact_state()];
        let exception = self.graph().append(failed, Op::CreateFault(fault), &inputs, stamp);
        self.throw_from(failed, exception);
        if outcome.is_some() { Err(Stop::Ended) } else { Ok(self.phase.graph.block(self.path.block).begin) }
    }

    /// The object, known after the anchor to fit the stamp. The frame learns it too.
    pub fn refine(&mut self, object: NodeId, stamp: ObjectStamp, anchor: NodeId) -> NodeId {
        let refined = self.graph().add(Op::Pi(stamp), &[object, anchor]);
        self.path.frame.refine(object, refined);
        refined
    }

    pub fn non_null(&mut self, object: NodeId) -> Parsed<NodeId> {
        if self.graph().object_stamp(object).is_non_null() {
            return Ok(object);
        }
        let is_null = self.graph().is_null(object);
        let anchor = self.check(is_null, false, Fault::NullPointer, [NodeId::NONE; 2])?;
        Ok(self.refine(object, ObjectStamp::NON_NULL, anchor))
    }

    /// Guesses that an object is of exactly this class.
    pub fn guard_class(&mut self, object: NodeId, class: ClassId, null_passes: bool) -> Parsed<NodeId> {
        let test = TypeTest { class, exact: true, null_passes };
        let condition = self.graph().add(Op::InstanceOf(test), &[object]);
        let anchor = self.guard(condition, true, Reason::Type)?;
        Ok(self.refine(object, ObjectStamp::passing(self.host, test), anchor))
    }

    /// Sends an exception that this instruction threw to its handlers, or out of the method.
    pub fn throw_from(&mut self, block: BlockId, exception: NodeId) {
        let restart = NodeId::NONE;
        match self.method.blocks[self.current].exception_successor {
            Some(dispatch) => {
                let FrameStateBuilder { ref slots, locals, .. } = self.path.frame;
                let slots = slots[..locals].iter().copied().chain([exception]).collect();
                self.goto(
                    dispatch,
                    Path { block, frame: FrameStateBuilder { slots, locals, ..Default::default() }, restart },
                );
            }
            None => self.throws.push(Path { block, frame: FrameStateBuilder::of(exception), restart }),
        }
    }

    pub fn throw_operand(&mut self) -> Parsed {
        let exception = self.pop(Kind::Reference);
        if self.coverage() == Coverage::Unresolved {
            return Err(self.deoptimize(Reason::Unresolved));
        }
        let exception = self.non_null(exception)?;
        self.throw_from(self.path.block, exception);
        Err(Stop::Ended)
    }

    pub fn dispatch_exception(&mut self, handler: u16) -> Parsed {
        let successors = self.method.blocks.successors(self.current);
        if self.polled.contains(&self.current) {
            self.polled.extend(successors);
        }
        let Some(index) = self.method.body.code.handlers[usize::from(handler)].catch_type else {
            return self.leave_to(0);
        };
        let class = self.host.resolve_catch(self.method.id, index, Effort::Load).expect("it was resolved before");
        let exception = self.path.frame.slots[self.path.frame.locals];
        let test = TypeTest { class, exact: false, null_passes: false };
        let condition = self.graph().add(Op::InstanceOf(test), &[exception]);
        let [caught, missed] = self.split(condition, 0.5);
        caught.into_iter().for_each(|path| self.goto(successors[0], path));
        match (missed, successors.get(1)) {
            (Some(path), Some(&next)) => self.goto(next, path),
            (Some(path), None) => self.throws.push(Path { frame: FrameStateBuilder::of(exception), ..path }),
            (None, _) => {}
        }
        Err(Stop::Ended)
    }
}
