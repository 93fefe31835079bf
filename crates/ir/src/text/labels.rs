//! The text of operations, stamps and names. In the exact form a name ends with `#` and its id.

use sunda_meta::{BoxCache, ClassId, Constant, Dispatch, MethodId, Position, Resume, Speculation};

use super::{DELIMITERS, Printer};
use crate::{Access, IntegerStamp, NodeId, Nullness, ObjectStamp, Op, Place, Stamp};

impl Printer<'_, '_> {
    /// `text` in the exact form, and nothing in the short one.
    fn if_exact(self, text: impl FnOnce() -> String) -> String {
        if self.is_exact { text() } else { String::new() }
    }

    /// The id identifies it, so the exact form can replace the characters of `name` that would end a word.
    fn describe_name(self, name: &str) -> String {
        if self.is_exact {
            name.replace(|character: char| !character.is_ascii_graphic() || DELIMITERS.contains(character), "_")
        } else {
            name.escape_debug().to_string()
        }
    }

    fn describe_id(self, id: u32) -> String {
        self.if_exact(|| format!("#{id}"))
    }

    fn class_name(self, class: ClassId) -> String {
        let info = self.graph.host.class(class);
        match info.element {
            Some((_, Some(element))) => self.class_name(element) + "[]",
            Some((kind, None)) => format!("{kind}[]"),
            None => self.describe_name(&info.name.replace('/', ".")),
        }
    }

    pub(super) fn describe_class(self, class: ClassId) -> String {
        self.class_name(class) + &self.describe_id(class.0)
    }

    fn describe_method(self, method: MethodId) -> String {
        self.describe_name(&self.graph.host.method_name(method)) + &self.describe_id(method.0)
    }

    pub(super) fn describe_position(self, Position { method, bci }: Position) -> String {
        let is_named = self.is_exact && method != self.graph.method;
        format!("{}@{bci}", if is_named { self.describe_method(method) } else { String::new() })
    }

    pub(super) fn describe_cache(self, cache: Option<BoxCache>) -> String {
        self.if_exact(|| cache.map_or_default(|cache| format!(" cache {} {}", cache.array.0, cache.low)))
    }

    fn describe_speculation(self, node: NodeId, Speculation { position, reason }: Speculation) -> String {
        let is_elsewhere = self.is_exact && position != self.graph.position_of(node);
        format!(
            "{reason:?}{}",
            if is_elsewhere { format!(" for {}", self.describe_position(position)) } else { String::new() }
        )
    }

    fn describe_place(self, place: Place) -> String {
        match place {
            Place::Field { holder, offset } => format!("{}+{offset}", self.describe_class(holder)),
            Place::Static { holder, offset } => format!("static {}+{offset}", self.describe_class(holder)),
            Place::Element(kind) => format!("{kind}[]"),
        }
    }

    fn describe_access(self, Access { place, kind, volatile }: Access) -> String {
        let shows_kind = match place {
            Place::Element(element) if self.is_exact => element != kind,
            Place::Element(element) => element.bytes() < kind.bytes(),
            _ => self.is_exact,
        };
        let kind = if shows_kind { format!(" as {kind}") } else { String::new() };
        format!("{}{}{kind}", if volatile { "volatile " } else { "" }, self.describe_place(place))
    }

    fn describe_object(self, stamp: ObjectStamp) -> String {
        let class = stamp.class.map_or("Object".into(), |class| self.describe_class(class));
        let exact = if stamp.exact { "exact " } else { "" };
        match stamp.nullness {
            Nullness::Always if self.is_exact && (stamp.class.is_some() || stamp.exact) => format!("{exact}{class}!"),
            Nullness::Always => "null".into(),
            Nullness::Never => format!("{exact}{class}"),
            Nullness::Maybe => format!("{exact}{class}?"),
        }
    }

    pub(super) fn describe_stamp(self, stamp: Stamp) -> String {
        match stamp {
            Stamp::Void => String::new(),
            Stamp::Floating(kind) => kind.to_string(),
            Stamp::Vector(bytes) => format!("{} bits", 8 * u32::from(bytes)),
            Stamp::Object(stamp) => self.describe_object(stamp),
            Stamp::Integer(stamp @ IntegerStamp { kind, min, max, must, may }) => {
                let all = IntegerStamp::of(kind);
                let bound = |value: i64, limit: i64| if value == limit { String::new() } else { value.to_string() };
                let shows_bits = self.is_exact && stamp != IntegerStamp::range(kind, min, max);
                let bits = if shows_bits { format!(" must {must:#x} may {may:#x}") } else { String::new() };
                match (bound(min, all.min), bound(max, all.max)) {
                    (min, max) if min.is_empty() && max.is_empty() => format!("{kind}{bits}"),
                    (min, max) => format!("{kind} {min}..{max}{bits}"),
                }
            }
        }
    }

    fn describe_constant(self, constant: Constant) -> String {
        // The bits of a NaN take the place of an id.
        let payload =
            |is_nan: bool, bits: u64| if is_nan { self.if_exact(|| format!("#{bits}")) } else { String::new() };
        match constant {
            Constant::Int(value) => value.to_string(),
            Constant::Long(value) => format!("{value}L"),
            Constant::Float(bits) => {
                format!("{:?}f{}", f32::from_bits(bits), payload(f32::from_bits(bits).is_nan(), bits.into()))
            }
            Constant::Double(bits) => {
                format!("{:?}{}", f64::from_bits(bits), payload(f64::from_bits(bits).is_nan(), bits))
            }
            Constant::Null => "null".into(),
            Constant::Object(id) => {
                format!("<{}>{}", self.class_name(self.graph.host.object(id).class), self.describe_id(id.0))
            }
            Constant::Mirror(class) => format!("{}.class{}", self.class_name(class), self.describe_id(class.0)),
        }
    }

    pub(super) fn label(self, node: NodeId) -> String {
        let graph = self.graph;
        let flag = |is_set: bool, text| if is_set { text } else { "" };
        match graph.op(node) {
            Op::Constant(constant) => self.describe_constant(constant),
            Op::Unary(op) => format!("{op:?}"),
            Op::Binary(op) => format!("{op:?}"),
            Op::Compare(relation) => format!("{relation:?}"),
            Op::Divide { remainder } => if remainder { "Rem" } else { "Div" }.into(),
            Op::Convert(kind) => format!("Convert {kind}"),
            Op::Pi(stamp) => format!("Pi{}", self.if_exact(|| format!(" {}", self.describe_object(stamp)))),
            Op::Vector(vector) if self.is_exact => format!("{vector:#}"),
            Op::Vector(vector) => vector.to_string(),
            Op::InstanceOf(test) => {
                let passing = ObjectStamp::passing(graph.host, test);
                let tested = ObjectStamp { class: Some(test.class), exact: test.exact, ..passing };
                format!("InstanceOf {}", self.describe_object(if self.is_exact { tested } else { passing }))
            }
            Op::State { position, resume } => {
                let during = flag(resume == Resume::During, " during");
                format!("State {}@{}{during}", self.describe_method(position.method), position.bci)
            }
            Op::Virtual { id, class, .. } => format!("Virtual {} #{id}", self.describe_class(class)),
            Op::Snapshot { locks: 0 } => "Snapshot".into(),
            Op::Snapshot { locks } => format!("Snapshot locked {locks}"),
            Op::Parameter(index) => format!("Parameter {index}"),
            Op::FrameSlot { offset } => format!("FrameSlot +{offset}"),
            Op::Guard { expected, speculation } => {
                format!("Guard {}{}", self.describe_speculation(node, speculation), flag(!expected, " not"))
            }
            Op::Load(access) => format!("Load {}", self.describe_access(access)),
            Op::Store { access, has_barrier } => {
                format!("Store {}{}", self.describe_access(access), flag(has_barrier, " card"))
            }
            Op::StoreIf { access, expected } => {
                format!("StoreIf{} {}", flag(!expected, " not"), self.describe_access(access))
            }
            Op::Raw { access, within } => {
                let within = || within.map_or_default(|place| format!(" within {}", self.describe_place(place)));
                let details = self.if_exact(|| flag(access.ordered, " ordered").to_owned() + &within());
                format!("Raw {:?} {}{details}", access.action, access.kind)
            }
            Op::ArrayCopy(kind) => format!("ArrayCopy {kind}[]"),
            Op::New(class) => format!("New {}", self.describe_class(class)),
            Op::NewArray(class) => format!("NewArray {}", self.describe_class(class)),
            Op::NewMultiArray(class) => format!("NewMultiArray {}", self.describe_class(class)),
            Op::Box(class, cache) => format!("Box {}{}", self.describe_class(class), self.describe_cache(Some(cache))),
            Op::Reserve(bytes) => format!("Reserve {bytes}"),
            Op::Carve { class, offset } => format!("New {} +{offset}", self.describe_class(class)),
            Op::Initialize(class) => format!("Initialize {}", self.describe_class(class)),
            Op::Call { call, unwinds } => {
                let (dispatch, details) = match call.dispatch {
                    Dispatch::Direct => ("", String::new()),
                    Dispatch::Virtual { offset } => ("virtual ", self.if_exact(|| format!(" +{offset}"))),
                    Dispatch::Interface { selector, interface } => {
                        ("interface ", self.if_exact(|| format!(" of {} {selector}", self.describe_class(interface))))
                    }
                };
                let covered = flag(self.is_exact && !unwinds, " covered");
                format!("Call {dispatch}{}{details}{covered}", self.describe_method(call.method))
            }
            Op::CreateFault(fault) => format!("CreateFault {fault:?}"),
            Op::Captured { offset, template } => {
                format!("Captured +{offset}{}", self.if_exact(|| format!(" template {}", template.0)))
            }
            Op::Lookup(table) => {
                let entries = graph.lookup(table);
                format!("Lookup of {}{}", entries.len(), self.if_exact(|| format!(" {entries:?}")))
            }
            Op::Switch(_) => "Switch".into(),
            Op::Unlock { .. } => "Unlock".into(),
            Op::Deoptimize(speculation) => format!("Deoptimize {}", self.describe_speculation(node, speculation)),
            op => format!("{op:?}"),
        }
    }
}
