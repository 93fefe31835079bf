//! Operations on vectors. A vector is plain bits: each operation says how it divides them into lanes.
//!
//! All of them are fixed nodes, in regions that hold no safepoint. A *mask* has all bits of a lane set or all clear.

use sunda_meta::Kind;

/// An operation, and the kind of its lanes: `Byte`, `Short`, `Int`, `Long`, `Float` or `Double`. A store has the kind
/// of its array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Vector {
    pub op: VectorOp,
    pub lane: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    /// `array, index`: the `long` address of an element, which the collector does not know of.
    Pointer,
    /// `pointer, long index`: reads from `offset` elements further on. `Char` and `Boolean` elements are unsigned; an
    /// element narrower than the lane is extended.
    Load { element: Kind, offset: i32 },
    /// `pointer, long index, value`, and a mask if only some lanes are to be written. The index and the offset
    /// count in units of `scale` bytes.
    Store { offset: i32, scale: u8 },
    /// `long constants...`, the lowest first.
    Constant,
    /// `scalar`: in every lane.
    Splat,
    /// `int`: the count for a shift of all lanes.
    Count,
    /// `vector`: its lowest lane, as a scalar that is right in the lane's bits.
    First,
    /// `vector`: an `int` with the top bit of each byte.
    Signs,
    /// `left, right`
    Binary(LaneOp),
    /// `vector, count`: the count is a scalar constant or a `Count`.
    Shift(LaneShift),
    /// `vector, counts`
    ShiftEach(LaneShift),
    /// `vector`: `Abs` of integers, `Sqrt`, `Floor`, `Ceil` or `Rint`.
    Unary(crate::UnaryOp),
    /// `left, right, addend`
    MultiplyAdd,
    /// `mask, if set, if clear`
    Blend,
    /// `vector`: converts lanes of this kind, as many of the lowest as fit. A `float` that no `int` can hold
    /// becomes the least `int`.
    Convert(Kind),
    /// `vector`: likewise, for unsigned lanes.
    ZeroExtend(Kind),
    /// `low, high`: converts lanes of this kind, which is twice as wide. `short`s and `int`s saturate, at the unsigned
    /// bounds if the flag is set; `long`s lose their upper halves; `double`s convert as `float`s do.
    Pack(Kind, bool),
    /// `vector`: moves it down by this many bytes: by half of it, or within its lowest 16.
    Down(u8),
    /// `first, second`, of 32 bytes each: two of their four halves, by their numbers.
    Halves(u8, u8),
    /// `upper, lower`: in each 16 bytes, those that start this many bytes into `lower` and go on in `upper`.
    Window(u8),
    /// `vector`: its lanes in the opposite order.
    Reverse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
pub enum LaneOp {
    Add,
    Sub,
    Mul,
    Div,
    And,
    /// `!left & right`
    AndNot,
    Or,
    Xor,
    /// Of floating-point lanes it gives `right` if they are equal or unordered, as `Max` does.
    Min,
    Max,
    UnsignedMin,
    UnsignedMax,
    SaturatingAdd,
    SaturatingSub,
    UnsignedSaturatingAdd,
    UnsignedSaturatingSub,
    /// Unsigned, and rounded up.
    Average,
    Equal,
    Greater,
    Less,
    LessOrEqual,
    Unordered,
    /// The `long` products of the lanes' lower halves.
    WideMul,
    UnsignedWideMul,
    /// In each `int`, the sum of the products of its two `short`s.
    PairProducts,
    /// In each `long`, the sum of the distances between its unsigned bytes.
    Distances,
    /// Each byte of `right` picks one of the 16 bytes of `left` around it.
    Lookup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
pub enum LaneShift {
    Left,
    Right,
    UnsignedRight,
}

impl LaneOp {
    pub const fn is_commutative(self, lane: Kind) -> bool {
        use LaneOp::*;
        match self {
            Min | Max => !lane.is_floating(),
            Sub | Div | AndNot | SaturatingSub | UnsignedSaturatingSub | Greater | Less | LessOrEqual | Lookup => false,
            _ => true,
        }
    }
}

impl Vector {
    /// The kind of the array elements that it writes.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub const fn written(self) -> Option<Kind> {
        use VectorOp::*;
        match self.op {
            Store { .. } => Some(self.lane),
            Pointer | Load { .. } | Constant | Splat | Count | First | Signs => None,
            Binary(_) | Shift(_) | ShiftEach(_) | Unary(_) | MultiplyAdd | Blend => None,
            Convert(_) | ZeroExtend(_) | Pack(..) | Down(_) | Halves(..) | Window(_) | Reverse => None,
        }
    }
}

/// `{:#}` adds what the exact text form needs.
impl std::fmt::Display for Vector {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let lane = self.lane;
        match self.op {
            VectorOp::Load { element, offset } => write!(out, "VectorLoad {lane} from {element}[{offset:+}]"),
            VectorOp::Store { offset, .. } => write!(out, "VectorStore {lane}[{offset:+}]"),
            VectorOp::Binary(op) => write!(out, "Vector{op:?} {lane}"),
            VectorOp::Unary(op) => write!(out, "Vector{op:?} {lane}"),
            VectorOp::Shift(shift) | VectorOp::ShiftEach(shift) => write!(out, "VectorShift{shift:?} {lane}"),
            VectorOp::Convert(from) => write!(out, "VectorConvert {lane} from {from}"),
            VectorOp::ZeroExtend(from) => write!(out, "VectorZeroExtend {lane} from {from}"),
            VectorOp::Pack(from, _) => write!(out, "VectorPack {lane} from {from}"),
            VectorOp::Down(bytes) => write!(out, "VectorDown {bytes}"),
            VectorOp::Halves(low, high) => write!(out, "VectorHalves {low} {high}"),
            VectorOp::Window(bytes) => write!(out, "VectorWindow {bytes}"),
            op => write!(out, "Vector{op:?} {lane}"),
        }?;
        match self.op {
            _ if !out.alternate() => Ok(()),
            VectorOp::Store { scale, .. } => write!(out, " scale {scale}"),
            VectorOp::ShiftEach(_) => out.write_str(" each"),
            VectorOp::Pack(_, true) => out.write_str(" unsigned"),
            VectorOp::Down(_) | VectorOp::Halves(..) | VectorOp::Window(_) => write!(out, " {lane}"),
            _ => Ok(()),
        }
    }
}
