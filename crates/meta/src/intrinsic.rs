//! The library methods that compilers implement themselves. None needs its class initialized.

use crate::Kind;

macro_rules! intrinsics {
    ($($class:literal { $($variant:ident = $($name:literal $descriptor:literal)|+,)* })*) => {
        /// A method's operation; its signature tells the overloads apart.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Intrinsic {
            $($($variant,)*)*
            /// A method of `jdk.internal.misc.Unsafe`.
            Raw(RawAccess),
            AllocateInstance,
        }

        impl Intrinsic {
            /// Looks up a method of a class that the boot loader defined.
            pub fn find(class: &str, name: &str, descriptor: &str) -> Option<Self> {
                if class == "jdk/internal/misc/Unsafe" {
                    let allocates = name == "allocateInstance";
                    return if allocates { Some(Self::AllocateInstance) } else { RawAccess::find(name, descriptor).map(Self::Raw) };
                }
                match class.strip_prefix("java/")? {
                    "lang/System" if name == "identityHashCode" => Some(Self::IdentityHash),
                    $($class => match (name, descriptor) {
                        $($(($name, $descriptor))|+ => Some(Self::$variant),)*
                        _ => None,
                    },)*
                    "lang/StrictMath" if name != "pow" => Self::find("java/lang/Math", name, descriptor),
                    _ => None,
                }
            }
        }
    };
}

intrinsics! {
    "lang/Math" {
        Abs = "abs" "(I)I" | "abs" "(J)J" | "abs" "(F)F" | "abs" "(D)D",
        Min = "min" "(II)I" | "min" "(JJ)J" | "min" "(FF)F" | "min" "(DD)D",
        Max = "max" "(II)I" | "max" "(JJ)J" | "max" "(FF)F" | "max" "(DD)D",
        Sqrt = "sqrt" "(D)D",
        Power = "pow" "(DD)D",
        Floor = "floor" "(D)D",
        Ceil = "ceil" "(D)D",
        Rint = "rint" "(D)D",
        FusedMultiplyAdd = "fma" "(FFF)F" | "fma" "(DDD)D",
        MultiplyHigh = "multiplyHigh" "(JJ)J",
        UnsignedMultiplyHigh = "unsignedMultiplyHigh" "(JJ)J",
    }
    "lang/Integer" {
        IntBitCount = "bitCount" "(I)I",
        IntLeadingZeros = "numberOfLeadingZeros" "(I)I",
        IntTrailingZeros = "numberOfTrailingZeros" "(I)I",
        IntReverseBytes = "reverseBytes" "(I)I",
        IntRotateLeft = "rotateLeft" "(II)I",
        IntRotateRight = "rotateRight" "(II)I",
    }
    "lang/Long" {
        LongBitCount = "bitCount" "(J)I",
        LongLeadingZeros = "numberOfLeadingZeros" "(J)I",
        LongTrailingZeros = "numberOfTrailingZeros" "(J)I",
        LongReverseBytes = "reverseBytes" "(J)J",
        LongRotateLeft = "rotateLeft" "(JI)J",
        LongRotateRight = "rotateRight" "(JI)J",
    }
    "lang/Float" {
        FloatToRawBits = "floatToRawIntBits" "(F)I",
        FloatToBits = "floatToIntBits" "(F)I",
        BitsToFloat = "intBitsToFloat" "(I)F",
    }
    "lang/Double" {
        DoubleToRawBits = "doubleToRawLongBits" "(D)J",
        DoubleToBits = "doubleToLongBits" "(D)J",
        BitsToDouble = "longBitsToDouble" "(J)D",
    }
    "lang/System" {
        ArrayCopy = "arraycopy" "(Ljava/lang/Object;ILjava/lang/Object;II)V",
    }
    "lang/Class" {
        IsInstance = "isInstance" "(Ljava/lang/Object;)Z",
        Cast = "cast" "(Ljava/lang/Object;)Ljava/lang/Object;",
    }
    "lang/invoke/MethodHandleImpl" {
        IsCompileConstant = "isCompileConstant" "(Ljava/lang/Object;)Z",
        ProfileBoolean = "profileBoolean" "(Z[I)Z",
    }
    "lang/Object" {
        ObjectInit = "<init>" "()V",
        GetClass = "getClass" "()Ljava/lang/Class;",
        Clone = "clone" "()Ljava/lang/Object;",
        IdentityHash = "hashCode" "()I",
    }
    "util/Arrays" {
        CopyOf = "copyOf" "([Ljava/lang/Object;I)[Ljava/lang/Object;",
        CopyOfRange = "copyOfRange" "([Ljava/lang/Object;II)[Ljava/lang/Object;",
    }
}

/// An access to memory by an object and an offset, or by an address where the object is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RawAccess {
    pub action: RawAction,
    pub kind: Kind,
    /// No other access may move across it.
    pub ordered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
pub enum RawAction {
    Load,
    Store {
        fenced: bool,
    },
    /// This and the next three give the value that was there.
    Add,
    Swap,
    CompareAndExchange,
    /// The method then compares that value with the expected one.
    CompareAndSet,
    Fence {
        full: bool,
    },
}

impl RawAccess {
    /// A method's name is an action, a type and an ordering. The others, such as those on booleans, are built on these.
    fn find(name: &str, descriptor: &str) -> Option<Self> {
        use Kind::*;
        if matches!(name, "fullFence" | "loadFence" | "storeFence") {
            return Some(Self { action: RawAction::Fence { full: name == "fullFence" }, kind: Void, ordered: true });
        }
        let kinds = [
            ("Byte", Byte),
            ("Char", Char),
            ("Short", Short),
            ("Int", Int),
            ("Long", Long),
            ("Float", Float),
            ("Double", Double),
            ("Reference", Reference),
        ];
        let (kind, (verb, ordering)) =
            kinds.into_iter().find_map(|(word, kind)| Some((kind, name.split_once(word)?)))?;
        let ordered = match ordering {
            "" | "Unaligned" => false,
            "Volatile" | "Acquire" | "Release" | "Opaque" | "Plain" => true,
            _ => return None,
        };
        let action = match verb {
            _ if !descriptor.starts_with("(Ljava/lang/Object;J") || descriptor.contains("Z)") => return None,
            "get" => RawAction::Load,
            "put" => RawAction::Store { fenced: ordering == "Volatile" },
            _ if !matches!(kind, Int | Long | Reference) => return None,
            "getAndAdd" => RawAction::Add,
            "getAndSet" => RawAction::Swap,
            "compareAndExchange" => RawAction::CompareAndExchange,
            "compareAndSet" | "weakCompareAndSet" => RawAction::CompareAndSet,
            _ => return None,
        };
        Some(Self { action, kind, ordered: ordered || !matches!(verb, "get" | "put") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_accesses_of_unsafe_are_raw() {
        let action = |name, rest| RawAccess::find(name, &format!("(Ljava/lang/Object;J{rest}")).map(|it| it.action);
        assert_eq!(action("putShortUnaligned", "S)V"), Some(RawAction::Store { fenced: false }));
        assert_eq!(action("weakCompareAndSetIntPlain", "II)Z"), Some(RawAction::CompareAndSet));
        for (name, rest) in [("putShortParts", "BB)V"), ("getIntUnaligned", "Z)I"), ("getAndBitwiseOrInt", "I)I")] {
            assert_eq!(action(name, rest), None, "{name}");
        }
    }
}
