//! The Rust types that cross into Java and back.
//!
//! The traits are sealed, because their hidden methods name types that no other crate can. Nothing reaches Java
//! without a check against the [`Slot`] that it fills.

use std::any::type_name;
use std::sync::atomic::{self, Ordering::Relaxed};

use sunda_meta::Kind;
use sunda_runtime::{self as runtime, Env, Primitive, Registers, Value as Raw};

use crate::slot::Slot;
use crate::{Engine, Error, Object, Result};

pub(crate) const STRING: &str = "Ljava/lang/String;";

/// A thread inside an engine.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) env: &'a Env,
}

/// A Rust type that can be passed to Java.
///
/// | Rust | Java |
/// |---|---|
/// | `bool`, `i8`, `u16`, `i16`, `i32`, `i64`, `f32`, `f64` | `boolean`, `byte`, `char`, `short`, `int`, `long`, `float`, `double` |
/// | `&str` | `String`, `CharSequence`, `Object` |
/// | `&[T]` for an [`Element`] `T` | a new array with a copy of the slice |
/// | `&[&str]` | `String[]` |
/// | `&`[`Object`] | any reference type, checked at each call |
/// | `String`, `Vec<T>`, `Object` | as their borrowed forms |
/// | `Option` of any reference type | the same, or `null` |
/// | `()` | `void`, as the result of a native method |
pub trait Argument {
    /// The same type, borrowing for `'a`.
    type Borrowed<'a>;
    #[doc(hidden)]
    fn fits(slot: &Slot) -> bool;
    #[doc(hidden)]
    fn lower(argument: Self::Borrowed<'_>, context: Context<'_>, slot: &Slot) -> Result<Raw>;
    /// Tells whether it is a primitive, and found a register.
    #[doc(hidden)]
    #[inline(always)]
    fn put(_argument: &Self::Borrowed<'_>, _registers: &mut Registers) -> bool {
        false
    }
}

/// A Rust type that Java can return: `()`, a primitive, `String`, a `Vec` of an [`Element`] or of `String`, an
/// [`Object`], or an `Option` of a reference type. Without the `Option`, `null` is an [`Error::Mismatch`].
pub trait Return: Sized {
    /// The kind of every slot that it fits.
    #[doc(hidden)]
    const KIND: Kind = Kind::Reference;
    /// For a primitive, how to read its register.
    #[doc(hidden)]
    const FROM_BITS: Option<fn(u64) -> Self> = None;
    #[doc(hidden)]
    fn fits(slot: &Slot) -> bool;
    #[doc(hidden)]
    fn lift(value: Raw, context: Context<'_>) -> Result<Self>;
}

/// A tuple of up to twelve [`Argument`]s.
pub trait Arguments {
    /// The same tuple, borrowing for `'a`.
    type Borrowed<'a>;
    #[doc(hidden)]
    const COUNT: usize;
    #[doc(hidden)]
    fn put(arguments: &Self::Borrowed<'_>, registers: &mut Registers) -> bool;
    #[doc(hidden)]
    fn first_misfit(slots: &[Slot]) -> Option<(usize, &'static str)>;
    #[doc(hidden)]
    fn lower(arguments: Self::Borrowed<'_>, context: Context<'_>, slots: &[Slot]) -> Result<impl AsRef<[Raw]>>;
}

/// An element of a primitive array: the eight primitives, and `u8` as another view of `byte`.
pub trait Element: Copy + 'static {
    /// What a [`SharedArray`](crate::SharedArray) of it holds.
    type Atomic: Sync;
    #[doc(hidden)]
    fn load(element: &Self::Atomic) -> Self;
    #[doc(hidden)]
    fn store(self, element: &Self::Atomic);
    #[doc(hidden)]
    const KIND: Kind;
    #[doc(hidden)]
    fn new_array(elements: &[Self], context: Context<'_>) -> Result<runtime::Object>;
    #[doc(hidden)]
    fn to_vec(array: runtime::Object, context: Context<'_>) -> Vec<Self>;
}

fn non_null(value: Raw) -> Result<runtime::Object> {
    value.reference().ok_or_else(|| Error::Mismatch("null came where the Rust type is no `Option`".into()))
}

macro_rules! primitives {
    ($($rust:ty: $kind:ident, $lift:expr, $to_bits:expr, $from_bits:expr;)*) => {$(
        impl Argument for $rust {
            type Borrowed<'a> = Self;

            fn fits(slot: &Slot) -> bool {
                slot.kind == Kind::$kind
            }

            #[inline]
            fn lower(argument: Self, _: Context<'_>, _: &Slot) -> Result<Raw> {
                Ok(argument.into())
            }

            #[inline(always)]
            fn put(&argument: &Self, registers: &mut Registers) -> bool {
                registers.put(Kind::$kind, $to_bits(argument).into()).is_none()
            }
        }

        impl Return for $rust {
            const KIND: Kind = Kind::$kind;
            const FROM_BITS: Option<fn(u64) -> Self> = Some($from_bits);

            fn fits(slot: &Slot) -> bool {
                slot.kind == Kind::$kind
            }

            #[inline]
            fn lift(value: Raw, _: Context<'_>) -> Result<Self> {
                Ok($lift(value))
            }
        }
    )*};
}

primitives! {
    bool: Boolean, Raw::boolean, u32::from, |bits| bits as u8 != 0;
    i8: Byte, |value: Raw| value.int() as i8, |value| value as u32, |bits| bits as i8;
    u16: Char, |value: Raw| value.int() as u16, u32::from, |bits| bits as u16;
    i16: Short, |value: Raw| value.int() as i16, |value| value as u32, |bits| bits as i16;
    i32: Int, Raw::int, i32::cast_unsigned, |bits| bits as i32;
    i64: Long, Raw::long, i64::cast_unsigned, u64::cast_signed;
    f32: Float, Raw::float, f32::to_bits, |bits| f32::from_bits(bits as u32);
    f64: Double, Raw::double, f64::to_bits, f64::from_bits;
}

macro_rules! elements {
    ($($rust:ty: $atomic:ident $(by $to_bits:ident, $from_bits:ident)?;)*) => {$(
        impl Element for $rust {
            type Atomic = atomic::$atomic;
            const KIND: Kind = <$rust as Primitive>::KIND;

            #[inline]
            fn load(element: &Self::Atomic) -> Self {
                $(Self::$from_bits)?(element.load(Relaxed))
            }

            #[inline]
            fn store(self, element: &Self::Atomic) {
                element.store(self$(.$to_bits())?, Relaxed);
            }

            fn new_array(elements: &[Self], context: Context<'_>) -> Result<runtime::Object> {
                context.catch(context.env.new_array_of(elements))
            }

            fn to_vec(array: runtime::Object, context: Context<'_>) -> Vec<Self> {
                context.env.array_to_vec(array)
            }
        }
    )*};
}

elements! {
    bool: AtomicBool;
    i8: AtomicI8;
    u8: AtomicU8;
    u16: AtomicU16;
    i16: AtomicI16;
    i32: AtomicI32;
    i64: AtomicI64;
    f32: AtomicU32 by to_bits, from_bits;
    f64: AtomicU64 by to_bits, from_bits;
}

impl<T: Element> Argument for &[T] {
    type Borrowed<'a> = &'a [T];

    fn fits(slot: &Slot) -> bool {
        slot.is_array_of(T::KIND)
    }

    fn lower(elements: &[T], context: Context<'_>, _: &Slot) -> Result<Raw> {
        T::new_array(elements, context).map(Raw::from)
    }
}

impl<T: Element> Return for Vec<T> {
    fn fits(slot: &Slot) -> bool {
        slot.is_array_of(T::KIND)
    }

    fn lift(value: Raw, context: Context<'_>) -> Result<Self> {
        Ok(T::to_vec(non_null(value)?, context))
    }
}

impl Argument for &str {
    type Borrowed<'a> = &'a str;

    fn fits(slot: &Slot) -> bool {
        [STRING, "Ljava/lang/CharSequence;", "Ljava/lang/Object;"].contains(&&*slot.descriptor)
    }

    fn lower(text: &str, context: Context<'_>, _: &Slot) -> Result<Raw> {
        context.catch(context.env.new_string(text)).map(Raw::from)
    }
}

impl Return for String {
    fn fits(slot: &Slot) -> bool {
        slot.descriptor == STRING
    }

    fn lift(value: Raw, context: Context<'_>) -> Result<Self> {
        Ok(context.env.string(non_null(value)?))
    }
}

impl Argument for &[&str] {
    type Borrowed<'a> = &'a [&'a str];

    fn fits(slot: &Slot) -> bool {
        slot.descriptor.strip_prefix('[') == Some(STRING)
    }

    fn lower(texts: &[&str], context: Context<'_>, slot: &Slot) -> Result<Raw> {
        context.array(slot, texts, |text| <&str>::lower(text, context, slot))
    }
}

impl Return for Vec<String> {
    fn fits(slot: &Slot) -> bool {
        <&[&str]>::fits(slot)
    }

    fn lift(value: Raw, context: Context<'_>) -> Result<Self> {
        let (array, env) = (non_null(value)?, context.env);
        (0..env.array_length(array))
            .map(|index| env.scope(|| String::lift(env.element(array, index), context)))
            .collect()
    }
}

impl Argument for &Object {
    type Borrowed<'a> = &'a Object;

    fn fits(slot: &Slot) -> bool {
        slot.kind == Kind::Reference
    }

    fn lower(object: &Object, context: Context<'_>, slot: &Slot) -> Result<Raw> {
        slot.admit(context, context.local(object)?)
    }
}

impl Return for Object {
    fn fits(slot: &Slot) -> bool {
        slot.kind == Kind::Reference
    }

    fn lift(value: Raw, context: Context<'_>) -> Result<Self> {
        Ok(context.keep(non_null(value)?))
    }
}

macro_rules! owned {
    ($([$($bounds:tt)*] $owned:ty as $borrowed:ty;)*) => {$(
        impl<$($bounds)*> Argument for $owned {
            type Borrowed<'a> = Self;

            fn fits(slot: &Slot) -> bool {
                <$borrowed>::fits(slot)
            }

            fn lower(argument: Self, context: Context<'_>, slot: &Slot) -> Result<Raw> {
                <$borrowed>::lower(&argument, context, slot)
            }
        }
    )*};
}

owned! {
    [] String as &str;
    [] Object as &Object;
    [T: Element] Vec<T> as &[T];
}

impl Argument for () {
    type Borrowed<'a> = ();

    fn fits(slot: &Slot) -> bool {
        slot.kind == Kind::Void
    }

    fn lower((): (), _: Context<'_>, _: &Slot) -> Result<Raw> {
        Ok(Raw::Void)
    }
}

impl<T: Argument> Argument for Option<T> {
    type Borrowed<'a> = Option<T::Borrowed<'a>>;

    fn fits(slot: &Slot) -> bool {
        slot.kind == Kind::Reference && T::fits(slot)
    }

    fn lower(argument: Self::Borrowed<'_>, context: Context<'_>, slot: &Slot) -> Result<Raw> {
        argument.map_or(Ok(Raw::Reference(None)), |argument| T::lower(argument, context, slot))
    }
}

impl<T: Return> Return for Option<T> {
    fn fits(slot: &Slot) -> bool {
        slot.kind == Kind::Reference && T::fits(slot)
    }

    fn lift(value: Raw, context: Context<'_>) -> Result<Self> {
        value.reference().map(|_| T::lift(value, context)).transpose()
    }
}

impl Return for () {
    const KIND: Kind = Kind::Void;
    const FROM_BITS: Option<fn(u64)> = Some(drop);

    fn fits(slot: &Slot) -> bool {
        slot.kind == Kind::Void
    }

    #[inline]
    fn lift(_: Raw, _: Context<'_>) -> Result<Self> {
        Ok(())
    }
}

impl Arguments for () {
    type Borrowed<'a> = ();
    const COUNT: usize = 0;

    #[inline(always)]
    fn put((): &Self::Borrowed<'_>, _: &mut Registers) -> bool {
        true
    }

    fn first_misfit(_: &[Slot]) -> Option<(usize, &'static str)> {
        None
    }

    #[inline]
    fn lower((): Self::Borrowed<'_>, _: Context<'_>, _: &[Slot]) -> Result<impl AsRef<[Raw]>> {
        Ok([])
    }
}

/// Implements [`Arguments`] for each tuple from the one in brackets on, which grows by the types after it.
macro_rules! tuples {
    ([$($name:ident $index:tt)+] $($next:ident $next_index:tt $($rest:tt)*)?) => {
        impl<$($name: Argument),+> Arguments for ($($name,)+) {
            type Borrowed<'a> = ($($name::Borrowed<'a>,)+);
            const COUNT: usize = [$($index),+].len();

            #[inline(always)]
            fn put(arguments: &Self::Borrowed<'_>, registers: &mut Registers) -> bool {
                $($name::put(&arguments.$index, registers))&&+
            }

            fn first_misfit(slots: &[Slot]) -> Option<(usize, &'static str)> {
                [$((!$name::fits(&slots[$index])).then(|| ($index, type_name::<$name>()))),+].into_iter().flatten().next()
            }

            #[inline]
            fn lower(arguments: Self::Borrowed<'_>, context: Context<'_>, slots: &[Slot]) -> Result<impl AsRef<[Raw]>> {
                Ok([$($name::lower(arguments.$index, context, &slots[$index])?),+])
            }
        }

        tuples!(@grow [$($name $index)+] $($next $next_index $($rest)*)?);
    };
    (@grow [$($done:tt)+]) => {};
    (@grow [$($done:tt)+] $next:ident $next_index:tt $($rest:tt)*) => {
        tuples!([$($done)+ $next $next_index] $($rest)*);
    };
}

tuples!([A 0] B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
