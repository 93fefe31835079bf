//! What is known of a value wherever it is available.

use sunda_meta::{ClassId, Constant, Host, Kind, MetadataProvider};

use crate::{IntegerStamp, TypeTest, arithmetic};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamp {
    /// The node has no value.
    Void,
    Integer(IntegerStamp),
    /// `Float` or `Double`.
    Floating(Kind),
    Object(ObjectStamp),
    /// A vector of this many bytes. It has no kind.
    Vector(u8),
}

/// The verifier lets any object stand for an interface, so `class` is an interface only after a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectStamp {
    pub class: Option<ClassId>,
    pub exact: bool,
    pub nullness: Nullness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Nullness {
    Maybe,
    Never,
    Always,
}

impl Stamp {
    /// All values of a kind.
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Void => Self::Void,
            Kind::Float | Kind::Double => Self::Floating(kind),
            Kind::Reference => Self::Object(ObjectStamp::ANY),
            _ => Self::Integer(IntegerStamp::of(kind)),
        }
    }

    pub fn of_constant(host: &dyn Host, constant: Constant) -> Self {
        let kind = arithmetic::kind_of(constant);
        match constant {
            Constant::Int(value) => Self::Integer(IntegerStamp::constant(kind, value.into())),
            Constant::Long(value) => Self::Integer(IntegerStamp::constant(kind, value)),
            Constant::Float(_) | Constant::Double(_) => Self::Floating(kind),
            Constant::Null => Self::Object(ObjectStamp { nullness: Nullness::Always, ..ObjectStamp::ANY }),
            Constant::Object(object) => Self::Object(ObjectStamp::instance(host.object(object).class)),
            Constant::Mirror(_) => Self::Object(ObjectStamp::instance(host.known_class(sunda_meta::KnownClass::Class))),
        }
    }

    /// A stack kind, or `Void`.
    pub const fn kind(self) -> Kind {
        match self {
            Self::Void | Self::Vector(_) => Kind::Void,
            Self::Integer(stamp) => stamp.kind,
            Self::Floating(kind) => kind,
            Self::Object(_) => Kind::Reference,
        }
    }

    pub fn union(self, other: Self, host: &dyn MetadataProvider) -> Self {
        match (self, other) {
            (Self::Integer(x), Self::Integer(y)) => Self::Integer(x.union(y)),
            (Self::Object(x), Self::Object(y)) => Self::Object(x.union(y, host)),
            _ => self,
        }
    }

    /// Where the two contradict, the value is unreachable, and the result is `self`.
    pub fn intersection(self, other: Self, host: &dyn MetadataProvider) -> Self {
        match (self, other) {
            (Self::Integer(x), Self::Integer(y)) => {
                Some(x.intersection(y)).filter(|both| !both.is_empty()).map_or(self, Self::Integer)
            }
            (Self::Object(x), Self::Object(y)) => Self::Object(x.intersection(y, host)),
            _ => self,
        }
    }

    /// The only value, if there is one.
    pub fn as_constant(self) -> Option<Constant> {
        match self {
            Self::Integer(stamp) => stamp.as_constant().map(|value| arithmetic::integer(stamp.kind, value)),
            Self::Object(stamp) => (stamp.nullness == Nullness::Always).then_some(Constant::Null),
            _ => None,
        }
    }
}

impl ObjectStamp {
    pub const ANY: Self = Self { class: None, exact: false, nullness: Nullness::Maybe };
    pub const NON_NULL: Self = Self { nullness: Nullness::Never, ..Self::ANY };

    /// An object of exactly this class.
    pub const fn instance(class: ClassId) -> Self {
        Self { class: Some(class), exact: true, nullness: Nullness::Never }
    }

    /// A value that only the verifier vouches for.
    pub fn declared(host: &dyn MetadataProvider, class: Option<ClassId>) -> Self {
        let innermost = std::iter::successors(class, |&class| host.class(class).element.and_then(|element| element.1));
        match class.zip(innermost.last()) {
            Some((class, innermost)) if !host.class(innermost).is_interface() => Self::checked(host, class),
            _ => Self::ANY,
        }
    }

    /// A value that is null or has passed a check against the class.
    pub fn checked(host: &dyn MetadataProvider, class: ClassId) -> Self {
        let info = host.class(class);
        Self { class: info.superclass.and(Some(class)), exact: info.is_leaf, nullness: Nullness::Maybe }
    }

    /// A value that has passed the test.
    pub fn passing(host: &dyn MetadataProvider, test: TypeTest) -> Self {
        let stamp = if test.exact { Self::instance(test.class) } else { Self::checked(host, test.class) };
        Self { nullness: if test.null_passes { Nullness::Maybe } else { Nullness::Never }, ..stamp }
    }

    pub fn is_non_null(self) -> bool {
        self.nullness == Nullness::Never
    }

    pub fn exact_class(self) -> Option<ClassId> {
        self.class.filter(|_| self.exact)
    }

    pub fn union(self, other: Self, host: &dyn MetadataProvider) -> Self {
        let nullness = if self.nullness == other.nullness { self.nullness } else { Nullness::Maybe };
        match (self.nullness, other.nullness, self.class.zip(other.class)) {
            (Nullness::Always, ..) => Self { nullness, ..other },
            (_, Nullness::Always, _) => Self { nullness, ..self },
            (.., Some((x, y))) if x == y => Self { exact: self.exact && other.exact, nullness, ..self },
            (.., Some((x, y))) if host.is_subtype(x, y) => Self { class: Some(y), exact: false, nullness },
            (.., Some((x, y))) => {
                let mut ancestors = std::iter::successors(Some(x), |&class| host.class(class).superclass);
                let class = ancestors.find(|&class| host.is_subtype(y, class));
                Self { class: class.filter(|&class| host.class(class).superclass.is_some()), exact: false, nullness }
            }
            (.., None) => Self { nullness, ..Self::ANY },
        }
    }

    /// Of two unrelated classes, keeps the one that is no interface.
    pub fn intersection(self, other: Self, host: &dyn MetadataProvider) -> Self {
        let nullness = if self.nullness == Nullness::Maybe { other.nullness } else { self.nullness };
        let takes_other = match (self.class, other.class) {
            (_, None) => false,
            (None, _) => true,
            (Some(x), Some(y)) if x == y => other.exact,
            (Some(x), Some(y)) => {
                !self.exact && (host.is_subtype(y, x) || (host.class(x).is_interface() && !host.is_subtype(x, y)))
            }
        };
        Self { nullness, ..if takes_other { other } else { self } }
    }

    /// Whether an object with this stamp passes the test, if it is not null.
    pub fn decide_class(self, host: &dyn MetadataProvider, test: TypeTest) -> Option<bool> {
        let Some(class) = self.class else {
            return (!test.exact && host.class(test.class).superclass.is_none()).then_some(true);
        };
        if self.exact {
            Some(if test.exact { class == test.class } else { host.is_subtype(class, test.class) })
        } else if host.is_subtype(test.class, class) && (test.exact || class != test.class) {
            None
        } else if test.exact {
            Some(false)
        } else if host.is_subtype(class, test.class) {
            Some(true)
        } else {
            let is_plain = |class| !host.class(class).is_interface() && host.class(class).element.is_none();
            (is_plain(class) && is_plain(test.class)).then_some(false)
        }
    }

    /// Whether a value with this stamp passes the test.
    pub fn decide(self, host: &dyn MetadataProvider, test: TypeTest) -> Option<bool> {
        match self.nullness {
            Nullness::Always => Some(test.null_passes),
            Nullness::Never => self.decide_class(host, test),
            Nullness::Maybe => self.decide_class(host, test).filter(|&passes| passes == test.null_passes),
        }
    }

    /// Whether values with these stamps are the same object.
    pub fn decide_equal(self, other: Self) -> Option<bool> {
        let differ = self.exact_class().zip(other.exact_class()).is_some_and(|(x, y)| x != y);
        match (self.nullness, other.nullness) {
            (Nullness::Always, Nullness::Always) => Some(true),
            (Nullness::Always, Nullness::Never) | (Nullness::Never, Nullness::Always) => Some(false),
            (Nullness::Never, _) | (_, Nullness::Never) if differ => Some(false),
            _ => None,
        }
    }

    /// Whether everything that `other` says follows from this stamp.
    pub fn implies(self, other: Self, host: &dyn MetadataProvider) -> bool {
        let test = |class| TypeTest { class, exact: other.exact, null_passes: true };
        (other.nullness == Nullness::Maybe || other.nullness == self.nullness)
            && other.class.is_none_or(|class| self.decide(host, test(class)) == Some(true))
    }
}
