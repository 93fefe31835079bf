//! The kinds of node, and the one table of their properties.
//!
//! Each variant lists its inputs. An *anchor* is the fixed node after which an operation is safe, or none. A frame
//! state is always the last input. A *condition* is an `int` that is 0 or 1.

use sunda_meta::{
    BoxCache, CallInfo, ClassId, Constant, Fault, Kind, Position, RawAccess, RawAction, Resume, Speculation,
};

use crate::{BinaryOp, ObjectStamp, Relation, UnaryOp, Vector};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A deleted node.
    Dead,

    Constant(Constant),
    /// `value`
    Unary(UnaryOp),
    /// `left, right`
    Binary(BinaryOp),
    /// `dividend, divisor, anchor`: integer division by a divisor that is not zero.
    Divide {
        remainder: bool,
    },
    /// `value`. A kind narrower than `int` truncates and widens again.
    Convert(Kind),
    /// `left, right, addend`
    MultiplyAdd,
    /// `left, right`: a condition.
    Compare(Relation),
    /// `condition, if true, if false`
    Select,
    /// `index`, which is in range: an entry of a [table](crate::StructuredGraph::lookup).
    Lookup(u32),
    /// `object, anchor`: the object, with what is known of it after the anchor.
    Pi(ObjectStamp),
    /// `object`: the reference at an offset, which never changes and is [like](sunda_meta::Likeness) the template.
    Captured {
        offset: u32,
        template: sunda_meta::ObjectId,
    },
    /// `array`
    ArrayLength,
    /// `object`: its `Class` object.
    MirrorOf,
    /// `object`: a condition.
    InstanceOf(TypeTest),
    /// `array, value`: the condition that `aastore` accepts the value.
    Storable,
    /// `object`: its 64-bit address, for the accesses that share it.
    Address,

    /// `outer state, values...`: one bytecode frame. A dead slot has no input.
    State {
        position: Position,
        resume: Resume,
    },
    /// Stands, in states, for an object whose allocation was removed.
    Virtual {
        id: u32,
        class: ClassId,
        cache: Option<BoxCache>,
    },
    /// `virtual object, fields...`: its contents at one site.
    Snapshot {
        locks: u32,
    },
    /// `state, snapshots...`
    Removed,

    /// Starts a block, and anchors what depends on reaching it.
    Begin,
    /// One input for each predecessor.
    Phi,
    Parameter(u16),
    /// `frame`: a slot of the baseline frame that OSR replaces.
    FrameSlot {
        offset: u32,
    },
    /// `condition, state`: deoptimizes unless the condition is as expected.
    Guard {
        expected: bool,
        speculation: Speculation,
    },
    /// `object, index, anchor`
    Load(Access),
    /// `object, index, value`
    Store {
        access: Access,
        has_barrier: bool,
    },
    /// `object, index, value, condition`: stores a primitive if the condition is as expected.
    StoreIf {
        access: Access,
        expected: bool,
    },
    /// `object, offset, values...`, or nothing for a fence. `within` is the only alias class that it can touch.
    Raw {
        access: RawAccess,
        within: Option<Place>,
    },
    /// `source, source index, target, target index, length`: within bounds, and needing no store check.
    ArrayCopy(Kind),
    /// `state`
    New(ClassId),
    /// `length, state`
    NewArray(ClassId),
    /// `lengths..., state`
    NewMultiArray(ClassId),
    /// `value, state`: what `valueOf` gives, which need not be a new object.
    Box(ClassId, BoxCache),
    /// `state`: sets aside this many bytes, and gives their start as an `int`. It lasts until the next safepoint.
    Reserve(u32),
    /// `start, length`: a new object, or with a length an array, this many bytes into what was set aside.
    Carve {
        class: ClassId,
        offset: u32,
    },
    /// `arguments..., state`
    Call {
        call: CallInfo,
        unwinds: bool,
    },
    /// The exception at the start of a handler.
    Exception,
    /// `first argument, second argument, state`: makes the exception that an instruction throws.
    CreateFault(Fault),
    /// `state`
    Initialize(ClassId),
    /// `object, state`
    Lock,
    /// `object`, and a state if it is a `monitorexit`, which can fail.
    Unlock {
        checked: bool,
    },
    /// `state`
    Poll,
    /// `state`: the last node before a loop, whose state the guards that leave the loop take.
    LoopEntry,
    /// `state`: from here to the next effect, a phase can allocate or add a guard under this state.
    Checkpoint,
    /// See [`VectorOp`](crate::VectorOp) for the inputs.
    Vector(Vector),

    Jump,
    /// `condition`. The first successor is for true.
    Branch,
    /// `key`: see [`StructuredGraph::cases`](crate::StructuredGraph::cases). The last successor is the default.
    Switch(u32),
    /// Follows a call. The second successor receives its exceptions.
    Catch,
    /// `value`
    Return,
    /// `exception`: leaves the compilation.
    Throw,
    /// `state`
    Deoptimize(Speculation),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeTest {
    pub class: ClassId,
    /// Subclasses fail.
    pub exact: bool,
    pub null_passes: bool,
}

/// An alias class: two accesses can touch the same memory only if theirs are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Field {
        holder: ClassId,
        offset: u32,
    },
    Static {
        holder: ClassId,
        offset: u32,
    },
    /// `Byte` also serves arrays of `boolean`.
    Element(Kind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub place: Place,
    /// It is wider than the elements where several are accessed at once.
    pub kind: Kind,
    pub volatile: bool,
}

impl Access {
    pub const fn element(kind: Kind) -> Self {
        Self { place: Place::Element(kind), kind, volatile: false }
    }
}

/// What a node may overwrite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kill {
    Nothing,
    Place(Place),
    Everything,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    /// Pure: it has no block until the graph is scheduled, and equal nodes are one.
    Floating,
    /// A part of a frame state.
    State,
    Fixed,
    Terminator,
}

/// The pattern of the pure operations.
macro_rules! floating {
    () => {
        Dead | Constant(_)
            | Unary(_)
            | Binary(_)
            | Divide { .. }
            | Convert(_)
            | MultiplyAdd
            | Compare(_)
            | Select
            | Lookup(_)
            | Pi(_)
            | Captured { .. }
            | ArrayLength
            | MirrorOf
            | InstanceOf(_)
            | Storable
            | Address
    };
}

macro_rules! state_part {
    () => {
        State { .. } | Virtual { .. } | Snapshot { .. } | Removed
    };
}

macro_rules! terminator {
    () => {
        Jump | Branch | Switch(_) | Catch | Return | Throw | Deoptimize(_)
    };
}

/// The category and the effects have no default, so a new operation does not compile until it states them.
#[deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]
impl Op {
    #[inline]
    pub const fn category(self) -> Category {
        use Op::*;
        match self {
            floating!() => Category::Floating,
            state_part!() => Category::State,
            terminator!() => Category::Terminator,
            Begin | Phi | Parameter(_) | FrameSlot { .. } | Exception => Category::Fixed,
            Guard { .. } | Poll | LoopEntry | Checkpoint => Category::Fixed,
            Load(_) | Store { .. } | StoreIf { .. } | Raw { .. } | ArrayCopy(_) | Vector(_) => Category::Fixed,
            New(_) | NewArray(_) | NewMultiArray(_) | Box(..) | Reserve(_) | Carve { .. } => Category::Fixed,
            Call { .. } | CreateFault(_) | Initialize(_) | Lock | Unlock { .. } => Category::Fixed,
        }
    }

    /// Whether its last input is a frame state. That of a safepoint always is.
    pub const fn has_state(self) -> bool {
        use Op::*;
        self.is_safepoint()
            || matches!(self, Guard { .. } | Unlock { checked: true } | LoopEntry | Checkpoint | Deoptimize(_))
    }

    pub const fn allocates(self) -> bool {
        matches!(self, Op::New(_) | Op::NewArray(_) | Op::NewMultiArray(_) | Op::Reserve(_) | Op::CreateFault(_))
    }

    /// Whether the collector may run here, and execution then go on.
    #[inline]
    pub const fn is_safepoint(self) -> bool {
        use Op::*;
        match self {
            New(_) | NewArray(_) | NewMultiArray(_) | Box(..) | Reserve(_) | CreateFault(_) => true,
            Call { .. } | Initialize(_) | Lock | Poll => true,
            Begin | Phi | Parameter(_) | FrameSlot { .. } | Exception | Guard { .. } | LoopEntry | Checkpoint => false,
            Load(_) | Store { .. } | StoreIf { .. } | Raw { .. } | ArrayCopy(_) | Vector(_) => false,
            Carve { .. } | Unlock { .. } => false,
            floating!() | state_part!() | terminator!() => false,
        }
    }

    /// Whether the node must stay though nothing uses it.
    #[inline]
    pub const fn has_effect(self) -> bool {
        use Op::*;
        match self {
            Load(access) => access.volatile,
            Vector(vector) => vector.written().is_some(),
            Store { .. } | StoreIf { .. } | Raw { .. } | ArrayCopy(_) | NewArray(_) | NewMultiArray(_) => true,
            Begin | Guard { .. } | Poll | LoopEntry | Checkpoint => true,
            Call { .. } | Initialize(_) | Lock | Unlock { .. } | terminator!() => true,
            Phi | Parameter(_) | FrameSlot { .. } | Exception => false,
            New(_) | Box(..) | Reserve(_) | Carve { .. } | CreateFault(_) => false,
            floating!() | state_part!() => false,
        }
    }

    /// The memory effect: what the node may overwrite, or may let this thread see another overwrite.
    #[inline]
    pub const fn kill(self) -> Kill {
        use Op::*;
        match self {
            Load(access) | Store { access, .. } if access.volatile => Kill::Everything,
            Load(_) => Kill::Nothing,
            Store { access, .. } | StoreIf { access, .. } => Kill::Place(access.place),
            Raw { access, .. } if access.ordered => Kill::Everything,
            Raw { access: RawAccess { action: RawAction::Load, .. }, .. } => Kill::Nothing,
            Raw { within: Some(place), .. } => Kill::Place(place),
            Raw { within: None, .. } => Kill::Everything,
            ArrayCopy(kind) => Kill::Place(Place::Element(kind)),
            Vector(vector) => match vector.written() {
                Some(kind) => Kill::Place(Place::Element(kind)),
                None => Kill::Nothing,
            },
            Call { .. } | Initialize(_) | Lock | Unlock { .. } => Kill::Everything,
            // These write only memory that no earlier node can name.
            New(_) | NewArray(_) | NewMultiArray(_) | Box(..) | Reserve(_) | Carve { .. } | CreateFault(_) => {
                Kill::Nothing
            }
            Begin | Phi | Parameter(_) | FrameSlot { .. } | Exception => Kill::Nothing,
            Guard { .. } | Poll | LoopEntry | Checkpoint => Kill::Nothing,
            floating!() | state_part!() | terminator!() => Kill::Nothing,
        }
    }
}

impl Op {
    /// The position of the input that is an anchor and no value.
    pub const fn anchor_input(self) -> Option<usize> {
        match self {
            Op::Pi(_) => Some(1),
            Op::Divide { .. } | Op::Load(_) => Some(2),
            _ => None,
        }
    }
}
