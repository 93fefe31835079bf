//! The library methods that become nodes.

use sunda_ir::{BinaryOp, NodeId, Op, Relation, Stamp, UnaryOp};
use sunda_meta::{Constant, CpuLevel, Intrinsic, Kind, Reason};

use crate::parser::{BytecodeParser, Parsed};

impl BytecodeParser<'_, '_> {
    /// The result, or `None` if the method has to be called after all.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, arguments: &[NodeId]) -> Parsed<Option<NodeId>> {
        use Intrinsic::*;
        let (graph, x) = (&mut self.phase.graph, arguments[0]);
        let op = match intrinsic {
            Abs => Op::Unary(UnaryOp::Abs),
            Sqrt => Op::Unary(UnaryOp::Sqrt),
            Power if graph.as_constant(arguments[1]) == Some(Constant::Double(2f64.to_bits())) => {
                return Ok(Some(graph.binary(BinaryOp::Mul, x, x)));
            }
            // Unlike a square root, the power is +0.0 for -0.0, and positive infinity for negative infinity.
            Power if graph.as_constant(arguments[1]) == Some(Constant::Double(0.5f64.to_bits())) => {
                let [zero, lowest, highest] = [0.0, f64::NEG_INFINITY, f64::INFINITY]
                    .map(|value| graph.constant(Constant::Double(value.to_bits())));
                let base = graph.binary(BinaryOp::Add, x, zero);
                let (root, is_lowest) = (graph.unary(UnaryOp::Sqrt, base), graph.compare(Relation::Equal, x, lowest));
                return Ok(Some(graph.select(is_lowest, highest, root)));
            }
            Power | IdentityHash | ObjectInit => return Ok(None),
            Floor => Op::Unary(UnaryOp::Floor),
            Ceil => Op::Unary(UnaryOp::Ceil),
            Rint => Op::Unary(UnaryOp::Rint),
            IntBitCount | LongBitCount => Op::Unary(UnaryOp::BitCount),
            IntLeadingZeros | LongLeadingZeros => Op::Unary(UnaryOp::LeadingZeros),
            IntTrailingZeros | LongTrailingZeros => Op::Unary(UnaryOp::TrailingZeros),
            IntReverseBytes | LongReverseBytes => Op::Unary(UnaryOp::ReverseBytes),
            FloatToRawBits | BitsToFloat | DoubleToRawBits | BitsToDouble => Op::Unary(UnaryOp::Reinterpret),
            Min => Op::Binary(BinaryOp::Min),
            Max => Op::Binary(BinaryOp::Max),
            MultiplyHigh => Op::Binary(BinaryOp::MulHigh),
            UnsignedMultiplyHigh => Op::Binary(BinaryOp::UnsignedMulHigh),
            IntRotateLeft | LongRotateLeft => Op::Binary(BinaryOp::RotateLeft),
            IntRotateRight | LongRotateRight => {
                let left = graph.unary(UnaryOp::Negate, arguments[1]);
                return Ok(Some(graph.binary(BinaryOp::RotateLeft, x, left)));
            }
            FloatToBits | DoubleToBits => {
                let (bits, is_number) = (graph.unary(UnaryOp::Reinterpret, x), graph.compare(Relation::Equal, x, x));
                let nan = if intrinsic == FloatToBits { 0x7fc0_0000 } else { 0x7ff8 << 48 };
                let nan = graph.integer(graph.kind(bits), nan);
                return Ok(Some(graph.select(is_number, bits, nan)));
            }
            FusedMultiplyAdd if self.phase.request.cpu < CpuLevel::Avx2 => return Ok(None),
            FusedMultiplyAdd => Op::MultiplyAdd,
            GetClass => Op::MirrorOf,
            IsInstance => return Ok(self.is_instance(x, arguments[1])),
            Cast => return self.cast(x, arguments[1]),
            AllocateInstance => return self.allocate_instance(arguments[1]),
            IsCompileConstant => return Ok(Some(graph.int(graph.as_constant(graph.original(x)).is_some().into()))),
            ProfileBoolean => return Ok(Some(x)),
            Raw(access) => return Ok(Some(self.raw_access(access, arguments))),
            ArrayCopy => return self.array_copy(arguments),
            Clone => return self.clone_object(x),
            CopyOf => {
                let start = graph.int(0);
                return self.copy_range(x, start, Some(arguments[1]));
            }
            CopyOfRange => return self.copy_range(x, arguments[1], Some(arguments[2])),
        };
        Ok(Some(graph.add(op, arguments)))
    }

    /// Between arrays whose types are known or guessed to fit. Anything that would throw is left to the real method.
    fn array_copy(&mut self, arguments: &[NodeId]) -> Parsed<Option<NodeId>> {
        let &[source, from, target, to, length] = arguments else { unreachable!("it has five parameters") };
        let graph = &self.phase.graph;
        let is_same = graph.original(source) == graph.original(target);
        let (kind, is_guess) = match self.element_type(source).zip(self.element_type(target)) {
            _ if self.method.has_failed(self.bci, Reason::Intrinsic) => return Ok(None),
            Some(((x, None), (y, None))) if x == y => (x, false),
            Some(((_, Some(x)), (_, Some(y))))
                if is_same || (graph.object_stamp(target).exact && self.host.is_subtype(x, y)) =>
            {
                (Kind::Reference, false)
            }
            Some(((_, Some(_)), (_, Some(_)))) if self.may_speculate(Reason::Type) => (Kind::Reference, true),
            _ => return Ok(None),
        };
        let mut arrays = [source, target];
        for (array, start) in arrays.iter_mut().zip([from, to]) {
            let is_null = self.graph().is_null(*array);
            let anchor = self.guard(is_null, false, Reason::Intrinsic)?;
            *array = self.refine(*array, sunda_ir::ObjectStamp::NON_NULL, anchor);
            let graph = self.graph();
            let size = graph.add(Op::ArrayLength, &[*array]);
            let room = graph.binary(BinaryOp::Sub, size, start);
            for exceeds in [graph.compare(Relation::Below, size, start), graph.compare(Relation::Below, room, length)] {
                self.guard(exceeds, false, Reason::Intrinsic)?;
            }
        }
        if is_guess {
            let [x, y] = arrays.map(|array| self.graph().add(Op::MirrorOf, &[array]));
            let is_alike = self.graph().compare(Relation::Equal, x, y);
            self.guard(is_alike, true, Reason::Type)?;
        }
        let kind = if kind == Kind::Boolean { Kind::Byte } else { kind };
        self.effect(Op::ArrayCopy(kind), &[arrays[0], from, arrays[1], to, length], Stamp::Void);
        Ok(Some(NodeId::NONE))
    }
}
