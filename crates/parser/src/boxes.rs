//! Boxing. A small value's box comes from a cache, so `valueOf` is a node of its own, which escape analysis can remove.

use sunda_bytecode::{BytecodeStream, Instruction};
use sunda_ir::{NodeId, ObjectStamp, Op, Stamp};
use sunda_meta::{BoxCache, Constant, Effort, FieldInfo, Kind, MethodId};

use crate::parser::BytecodeParser;

const CACHED: [&str; 6] = ["Boolean", "Byte", "Character", "Short", "Integer", "Long"];

impl BytecodeParser<'_, '_> {
    /// The kind that a method boxes, if it is a box's `valueOf`.
    fn boxed_kind(&self, target: MethodId) -> Option<Kind> {
        let method = self.host.method(target);
        let class =
            (&*method.name == "valueOf").then(|| self.host.class(method.holder).name.strip_prefix("java/lang/"))??;
        let &[kind] = &method.signature.parameters[..] else { return None };
        (CACHED.contains(&class) && kind != Kind::Reference).then_some(kind)
    }

    /// The array that `valueOf` reads, once it has been filled.
    fn cache_of(&self, target: MethodId, kind: Kind) -> Option<BoxCache> {
        let (host, mut stream) = (self.host, BytecodeStream::at(&self.host.body(target)?.code.bytes, 0));
        while let Some(instruction) = stream.next() {
            if let Instruction::GetStatic(_) = instruction
                && let field = host.resolve_field(target, stream.bci(), Effort::Loaded)?
                && field.descriptor.starts_with('[')
            {
                let Constant::Object(array) = host.static_value(&field)? else { return None };
                return Some(BoxCache { array, low: if kind == Kind::Char { 0 } else { i8::MIN.into() } });
            }
        }
        None
    }

    /// The node for a call, if it is one of a `valueOf` whose cache is known.
    pub fn make_box(&mut self, target: MethodId, arguments: &[NodeId]) -> Option<NodeId> {
        let kind = self.boxed_kind(target)?;
        let (class, cache) = (self.host.method(target).holder, self.cache_of(target, kind)?);
        let inputs = [self.graph().convert(arguments[0], kind), self.restart_state()];
        self.phase.needs_checkpoints = true;
        Some(self.append(Op::Box(class, cache), &inputs, Stamp::Object(ObjectStamp::instance(class))))
    }

    /// Remembers what the result of any other `valueOf` holds.
    pub fn note_box(&mut self, target: MethodId, arguments: &[NodeId], result: NodeId) -> NodeId {
        let Some(kind) = self.boxed_kind(target) else { return result };
        let value = self.graph().convert(arguments[0], kind);
        self.phase.boxes.insert(self.phase.graph.original(result), value);
        self.refine(result, ObjectStamp::instance(self.host.method(target).holder), NodeId::NONE)
    }

    /// The value of a field, if the object is such a box. A box has one field.
    pub fn unboxed(&self, object: NodeId, field: &FieldInfo<'_>) -> Option<NodeId> {
        let (graph, object) = (&self.phase.graph, self.phase.graph.original(object.some()?));
        let value =
            if let Op::Box(..) = graph.op(object) { graph.input(object, 0) } else { *self.phase.boxes.get(&object)? };
        (!graph.is_dead(value) && graph.kind(value) == field.kind.stack_kind()).then_some(value)
    }
}
