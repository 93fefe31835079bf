//! Reads operations, stamps, constants and names.

use sunda_meta::{
    BoxCache, CallInfo, ClassId, Constant, Dispatch, Fault, Kind, MethodId, ObjectId, Position, RawAccess, RawAction,
    Reason, Speculation,
};

use super::Parser;
use super::cursor::{Cursor, Parsed};
use crate::{Access, IntegerStamp, Nullness, ObjectStamp, Op, Place, Stamp, TypeTest, Vector, VectorOp};

/// The name in a word, and the id after its `#`.
fn split_id(word: &str) -> (&str, Option<u64>) {
    word.rsplit_once('#').and_then(|(name, id)| Some((name, Some(id.parse().ok()?)))).unwrap_or((word, None))
}

fn find_kind(name: &str) -> Option<Kind> {
    "ZBCSIJFDLV".bytes().filter_map(Kind::from_descriptor_byte).find(|kind| kind.java_name() == name)
}

fn find_element_kind(name: &str) -> Option<Kind> {
    find_kind(name.strip_suffix("[]")?)
}

fn read_kind(input: &mut Cursor<'_>) -> Parsed<Kind> {
    input.read_with("a kind", find_kind)
}

fn read_offset(input: &mut Cursor<'_>) -> Parsed<u32> {
    input.expect('+')?;
    input.read_number()
}

fn read_fault(input: &mut Cursor<'_>) -> Parsed<Fault> {
    input.read_with("an implicit exception", |word| word.parse().ok())
}

pub fn read_cache(input: &mut Cursor<'_>) -> Parsed<Option<BoxCache>> {
    let has_cache = input.accept_word("cache");
    has_cache.then(|| Ok(BoxCache { array: ObjectId(input.read_number()?), low: input.read_number()? })).transpose()
}

fn read_raw_action(input: &mut Cursor<'_>) -> Parsed<RawAction> {
    let read_flag = |input: &mut Cursor<'_>, name| {
        input.expect('{').and_then(|()| input.expect_word(name)).and_then(|()| input.expect(':'))?;
        let flag = input.read_with("true or false", |word| word.parse().ok())?;
        input.expect('}').map(|()| flag)
    };
    Ok(match input.read_with("an action", |word| word.parse().ok())? {
        RawAction::Store { .. } => RawAction::Store { fenced: read_flag(input, "fenced")? },
        RawAction::Fence { .. } => RawAction::Fence { full: read_flag(input, "full")? },
        action => action,
    })
}

/// `name` is what follows `Vector` in the label's first word.
fn read_vector(input: &mut Cursor<'_>, name: &str) -> Parsed<Vector> {
    let read_index = |input: &mut Cursor<'_>| {
        input.expect('[')?;
        input.accept('+');
        let offset = input.read_number()?;
        input.expect(']').map(|()| offset)
    };
    let read_source = |input: &mut Cursor<'_>| input.expect_word("from").and_then(|()| read_kind(input));
    let shuffle = match name {
        "Down" => Some(VectorOp::Down(input.read_number()?)),
        "Halves" => Some(VectorOp::Halves(input.read_number()?, input.read_number()?)),
        "Window" => Some(VectorOp::Window(input.read_number()?)),
        _ => None,
    };
    if let Some(op) = shuffle {
        return Ok(Vector { op, lane: input.accept_with(find_kind).unwrap_or(Kind::Byte) });
    }
    let lane = read_kind(input)?;
    let op = match name {
        "Load" => VectorOp::Load { element: read_source(input)?, offset: read_index(input)? },
        "Store" => {
            let offset = read_index(input)?;
            VectorOp::Store {
                offset,
                scale: if input.accept_word("scale") { input.read_number()? } else { lane.bytes() as u8 },
            }
        }
        "Convert" => VectorOp::Convert(read_source(input)?),
        "ZeroExtend" => VectorOp::ZeroExtend(read_source(input)?),
        "Pack" => VectorOp::Pack(read_source(input)?, input.accept_word("unsigned")),
        "Pointer" => VectorOp::Pointer,
        "Constant" => VectorOp::Constant,
        "Splat" => VectorOp::Splat,
        "Count" => VectorOp::Count,
        "First" => VectorOp::First,
        "Signs" => VectorOp::Signs,
        "MultiplyAdd" => VectorOp::MultiplyAdd,
        "Blend" => VectorOp::Blend,
        "Reverse" => VectorOp::Reverse,
        _ if let Some(Ok(shift)) = name.strip_prefix("Shift").map(str::parse) => {
            if input.accept_word("each") {
                VectorOp::ShiftEach(shift)
            } else {
                VectorOp::Shift(shift)
            }
        }
        _ if let Ok(op) = name.parse() => VectorOp::Binary(op),
        _ if let Ok(op) = name.parse() => VectorOp::Unary(op),
        _ => return Err(format!("Vector{name} is no operation")),
    };
    Ok(Vector { op, lane })
}

/// An operation as far as its label determines it. The rest comes from the other parts of its line.
pub enum Label {
    Complete(Op),
    /// `Div` or `Rem`, which is another operation for integers.
    Division {
        remainder: bool,
    },
    /// Without a stamp of its own, it has that of its node.
    Pi,
    /// Of a field, whose kind is that of the node's stamp.
    Load(Access),
    /// A guard with `expected`, or else a `Deoptimize`. Its speculation is at its own position unless it names another.
    Speculative {
        expected: Option<bool>,
        reason: Reason,
        position: Option<Position>,
    },
}

impl Label {
    pub fn complete(&self, stamp: Stamp, own_position: Position) -> Op {
        match *self {
            Self::Complete(op) => op,
            Self::Division { remainder } if stamp.kind().is_floating() => {
                Op::Binary(if remainder { crate::BinaryOp::Rem } else { crate::BinaryOp::Div })
            }
            Self::Division { remainder } => Op::Divide { remainder },
            Self::Pi => Op::Pi(if let Stamp::Object(stamp) = stamp { stamp } else { ObjectStamp::NON_NULL }),
            Self::Load(access) => Op::Load(Access { kind: stamp.kind(), ..access }),
            Self::Speculative { expected, reason, position } => {
                let speculation = Speculation { position: position.unwrap_or(own_position), reason };
                expected.map_or(Op::Deoptimize(speculation), |expected| Op::Guard { expected, speculation })
            }
        }
    }
}

impl Parser<'_, '_> {
    fn find_class(&self, (name, id): (&str, Option<u64>)) -> Option<ClassId> {
        id.map(|id| ClassId(id as u32)).or_else(|| self.symbols.find_class(name))
    }

    pub(super) fn read_class(&self, input: &mut Cursor<'_>) -> Parsed<ClassId> {
        input.read_with("a known class", |word| self.find_class(split_id(word)))
    }

    fn read_method(&self, input: &mut Cursor<'_>) -> Parsed<MethodId> {
        input.read_with("a known method", |word| match split_id(word) {
            (_, Some(id)) => Some(MethodId(id as u32)),
            (name, None) => self.symbols.find_method(name),
        })
    }

    pub(super) fn read_position(&self, input: &mut Cursor<'_>) -> Parsed<Position> {
        let method = if input.is_at('@') { self.graph.method } else { self.read_method(input)? };
        input.expect('@')?;
        Ok(Position { method, bci: input.read_number()? })
    }

    pub(super) fn find_constant(&self, word: &str) -> Option<Constant> {
        let (name, id) = split_id(word);
        Some(match (name, id) {
            ("null", None) => Constant::Null,
            ("NaNf", Some(bits)) => Constant::Float(bits as u32),
            ("NaN", Some(bits)) => Constant::Double(bits),
            _ if let Some(class) = name.strip_suffix(".class") => Constant::Mirror(self.find_class((class, id))?),
            (_, Some(id)) => name.starts_with('<').then_some(Constant::Object(ObjectId(id as u32)))?,
            _ if let Ok(value) = name.parse() => Constant::Int(value),
            _ if let Some(value) = name.strip_suffix('L') => Constant::Long(value.parse().ok()?),
            _ if let Some(Ok(value)) = name.strip_suffix('f').map(str::parse::<f32>) => {
                Constant::Float(value.to_bits())
            }
            // Digits alone are an `int` that is out of range.
            _ => Constant::Double(name.parse::<f64>().ok().filter(|_| name.parse::<i128>().is_err())?.to_bits()),
        })
    }

    fn read_object_stamp(&self, input: &mut Cursor<'_>) -> Parsed<ObjectStamp> {
        if input.accept_word("null") {
            return Ok(ObjectStamp { nullness: Nullness::Always, ..ObjectStamp::ANY });
        }
        let exact = input.accept_word("exact");
        let class = if input.accept_word("Object") { None } else { Some(self.read_class(input)?) };
        let nullness = match () {
            () if input.accept('?') => Nullness::Maybe,
            () if input.accept('!') => Nullness::Always,
            () => Nullness::Never,
        };
        Ok(ObjectStamp { class, exact, nullness })
    }

    pub(super) fn read_stamp(&self, input: &mut Cursor<'_>) -> Parsed<Stamp> {
        if let Some(bits) = input.accept_with(|word| word.parse::<u16>().ok()) {
            return input.expect_word("bits").map(|()| Stamp::Vector((bits / 8) as u8));
        }
        let Some(kind) = input.accept_with(|word| find_kind(word).filter(|&kind| kind != Kind::Reference)) else {
            return self.read_object_stamp(input).map(Stamp::Object);
        };
        let Stamp::Integer(all) = Stamp::of(kind) else { return Ok(Stamp::of(kind)) };
        let bound = |text: &str, limit| if text.is_empty() { Some(limit) } else { text.parse().ok() };
        let range = input.accept_with(|word| {
            let (min, max) = word.split_once("..")?;
            Some((bound(min, all.min)?, bound(max, all.max)?))
        });
        let (min, max) = range.unwrap_or((all.min, all.max));
        if !input.accept_word("must") {
            return Ok(Stamp::Integer(IntegerStamp::range(all.kind, min, max)));
        }
        let mask = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok().map(u64::cast_signed);
        let must = input.read_with("a hexadecimal mask", mask)?;
        input.expect_word("may")?;
        Ok(Stamp::Integer(IntegerStamp { min, max, must, may: input.read_with("a hexadecimal mask", mask)?, ..all }))
    }

    fn read_place(&self, input: &mut Cursor<'_>) -> Parsed<Place> {
        if let Some(kind) = input.accept_with(find_element_kind) {
            return Ok(Place::Element(kind));
        }
        let is_static = input.accept_word("static");
        let (holder, offset) = (self.read_class(input)?, read_offset(input)?);
        Ok(if is_static { Place::Static { holder, offset } } else { Place::Field { holder, offset } })
    }

    /// Also returns whether the text gives the kind. That of a field is otherwise `int`.
    fn read_access(&self, input: &mut Cursor<'_>) -> Parsed<(Access, bool)> {
        let (volatile, place) = (input.accept_word("volatile"), self.read_place(input)?);
        let kind = match place {
            _ if input.accept_word("as") => Some(read_kind(input)?),
            Place::Element(kind) => Some(kind),
            _ => None,
        };
        Ok((Access { place, kind: kind.unwrap_or(Kind::Int), volatile }, kind.is_some()))
    }

    fn read_speculative(&self, input: &mut Cursor<'_>, is_guard: bool) -> Parsed<Label> {
        let reason = if input.accept_word("Fault") {
            let fault = input.expect('(').and_then(|()| read_fault(input))?;
            input.expect(')').map(|()| Reason::Fault(fault))?
        } else {
            input.read_with("a deoptimization reason", |word| word.parse().ok())?
        };
        let position = input.accept_word("for").then(|| self.read_position(input)).transpose()?;
        Ok(Label::Speculative { expected: is_guard.then(|| !input.accept_word("not")), reason, position })
    }

    fn read_call(&self, input: &mut Cursor<'_>) -> Parsed<Op> {
        let (is_virtual, is_interface) = (input.accept_word("virtual"), input.accept_word("interface"));
        let method = self.read_method(input)?;
        let dispatch = if is_virtual {
            Dispatch::Virtual { offset: read_offset(input)? }
        } else if is_interface {
            input.expect_word("of")?;
            Dispatch::Interface { interface: self.read_class(input)?, selector: input.read_number()? }
        } else {
            Dispatch::Direct
        };
        Ok(Op::Call { call: CallInfo { method, dispatch }, unwinds: !input.accept_word("covered") })
    }

    /// A `Switch` gets its cases and an `Unlock` its flag later.
    pub(super) fn read_label(&mut self, input: &mut Cursor<'_>) -> Parsed<Label> {
        let name = input.read_with("an operation", |word| Some(word).filter(|word| !word.is_empty()))?;
        Ok(Label::Complete(match name {
            "Div" | "Rem" => return Ok(Label::Division { remainder: name == "Rem" }),
            "Guard" | "Deoptimize" => return self.read_speculative(input, name == "Guard"),
            "Pi" if input.is_at('(') => return Ok(Label::Pi),
            "Pi" => Op::Pi(self.read_object_stamp(input)?),
            "Convert" => Op::Convert(read_kind(input)?),
            "InstanceOf" => {
                let ObjectStamp { class, exact, nullness } = self.read_object_stamp(input)?;
                let class = class.ok_or("InstanceOf needs the name of a class")?;
                Op::InstanceOf(TypeTest { class, exact, null_passes: nullness == Nullness::Maybe })
            }
            "Parameter" => Op::Parameter(input.read_number()?),
            "FrameSlot" => Op::FrameSlot { offset: read_offset(input)? },
            "Load" => match self.read_access(input)? {
                (access, true) => Op::Load(access),
                (access, false) => return Ok(Label::Load(access)),
            },
            "Store" => {
                let ((access, has_kind), has_barrier) = (self.read_access(input)?, input.accept_word("card"));
                let kind = if has_barrier && !has_kind { Kind::Reference } else { access.kind };
                Op::Store { access: Access { kind, ..access }, has_barrier }
            }
            "StoreIf" => Op::StoreIf { expected: !input.accept_word("not"), access: self.read_access(input)?.0 },
            "Raw" => {
                let (action, kind, ordered) =
                    (read_raw_action(input)?, read_kind(input)?, input.accept_word("ordered"));
                let within = input.accept_word("within").then(|| self.read_place(input)).transpose()?;
                Op::Raw { access: RawAccess { action, kind, ordered }, within }
            }
            "ArrayCopy" => Op::ArrayCopy(input.read_with("an array kind", find_element_kind)?),
            "New" => match self.read_class(input)? {
                class if input.is_at('+') => Op::Carve { class, offset: read_offset(input)? },
                class => Op::New(class),
            },
            "NewArray" => Op::NewArray(self.read_class(input)?),
            "NewMultiArray" => Op::NewMultiArray(self.read_class(input)?),
            "Box" => Op::Box(self.read_class(input)?, read_cache(input)?.ok_or("Box needs `cache OBJECT LOW`")?),
            "Reserve" => Op::Reserve(input.read_number()?),
            "Initialize" => Op::Initialize(self.read_class(input)?),
            "Call" => self.read_call(input)?,
            "CreateFault" => Op::CreateFault(read_fault(input)?),
            "Captured" => {
                let offset = read_offset(input)?;
                input.expect_word("template")?;
                Op::Captured { offset, template: ObjectId(input.read_number()?) }
            }
            "Lookup" => {
                input.expect_word("of").and_then(|()| input.read_number::<usize>())?;
                self.graph.add_lookup(input.read_list(['[', ']'], Cursor::read_number)?)
            }
            "Switch" => Op::Switch(0),
            "Unlock" => Op::Unlock { checked: false },
            _ if let Some(name) = name.strip_prefix("Vector") => Op::Vector(read_vector(input, name)?),
            _ if let Ok(op) = name.parse() => Op::Unary(op),
            _ if let Ok(op) = name.parse() => Op::Binary(op),
            _ if let Ok(relation) = name.parse() => Op::Compare(relation),
            _ => {
                use Op::*;
                let floating = [MultiplyAdd, Select, ArrayLength, MirrorOf, Storable, Address];
                let fixed = [Begin, Phi, Exception, Lock, Poll, LoopEntry, Checkpoint];
                let mut plain = floating.into_iter().chain(fixed).chain([Jump, Branch, Catch, Return, Throw]);
                plain.find(|op| format!("{op:?}") == name).ok_or_else(|| format!("{name} is no operation"))?
            }
        }))
    }
}
