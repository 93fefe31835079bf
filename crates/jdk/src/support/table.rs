//! The form of the table of natives, and the conversions that let its entries be typed Rust functions.
//!
//! A row starts with the [`Permission`] that it needs. Its key lists its names in the various JDKs, with spaces between
//! them. A name may go on with the start of the descriptor, where overloads or releases differ; one that starts with
//! `!` is a method whose bytecode is replaced. A function takes the receiver first, and may leave out trailing
//! arguments. Its Rust result type must be that of the descriptor: see [`ResultType`].
//!
//! Parameters in brackets make a [leaf](crate::support::leaves). One that may decline names the native to run `else`;
//! without one it declines to throw `NullPointerException`.

use sunda_meta::{ClassId, Kind};
use sunda_runtime::{Binding, Env, Object, RawReference, Result, Throw, Value};

/// What a native needs from the host.
#[derive(Clone, Copy)]
pub enum Permission {
    /// It names no path, and does no more with a descriptor than opening it allowed.
    Free,
    /// It starts, inspects or signals a process.
    ChildProcesses,
    /// It tells of the host: its process, its machine or its arguments.
    Environment,
    AllFiles,
    /// It reads the path in its first parameter. Here and below, the descriptor of a directory may precede a path.
    ReadPath,
    /// It opens the path in its first parameter, for reading only if the next has none of these bits.
    OpenPath(i32),
    /// It creates the file at that path, or changes its contents or attributes.
    WritePath,
    RemovePath,
    /// It moves the file at its first path to its second.
    RenamePath,
    /// It changes the attributes of the open file in its first parameter.
    WriteDescriptor,
    /// A question of `java.io.File`, to which a withheld file is absent.
    QueryPath,
    Network(super::network_grants::NetworkAccess),
}

/// The natives of the classes that `classes` lists.
pub struct Group {
    pub classes: &'static [&'static str],
    pub entries: &'static [Row],
}

pub struct Row {
    pub keys: &'static str,
    pub permission: Permission,
    /// `None` for a [`Value`], whose kind is known only when the native has run.
    pub result: Option<Kind>,
    pub binding: Binding,
}

impl Group {
    pub fn find(&self, name: &str, descriptor: &str, replaced: bool) -> Option<&'static Row> {
        let matches = |key: &str| {
            let rest = if replaced { key.strip_prefix('!') } else { Some(key) }.and_then(|key| key.strip_prefix(name));
            rest.is_some_and(|rest| descriptor.starts_with(rest))
        };
        self.entries.iter().find(|row| row.keys.split(' ').any(matches))
    }
}

macro_rules! natives {
    ($($($class:literal)|+ {
        $($permission:ident $(($flags:expr))? $key:literal $(($($parameters:tt)*))? $([$($raw:tt)*] -> $outcome:ty)? =>
            $body:expr $(, else $fallback:expr)?;)*
    })*) => {
        pub const NATIVES: &[$crate::support::table::Group] = &[$($crate::support::table::Group {
            classes: &[$($class),+],
            entries: &[$($crate::support::table::Row {
                keys: $key,
                permission: $crate::support::table::Permission::$permission $(($flags))?,
                result: natives!(@result $([$outcome])? $(($($parameters)*))? => $body),
                binding: natives!(@binding $([$($raw)*] $outcome,)? $(($($parameters)*))? => $body $(, $fallback)?),
            }),*],
        }),*];
    };
    (@result [$outcome:ty] => $body:expr) => {
        <$outcome as $crate::support::table::ResultType>::KIND
    };
    (@result => $function:expr) => {
        $crate::support::table::get_result_kind(&$function)
    };
    // The closure is never called. It exists so that the compiler infers the type of the body.
    (@result ($($env:pat $(, $name:tt: $type:ty)*)?) => $body:expr) => {
        $crate::support::table::get_result_kind(
            &|natives!(@pattern $($env)?): &sunda_runtime::Env, _: () $($(, $name: $type)*)?| {
                let result = $body;
                Ok(result)
            },
        )
    };
    (@pattern) => { _ };
    (@pattern $env:pat) => { $env };
    (@binding [$($env:tt $(, $name:tt: $type:ty)*)?] $outcome:ty, => $body:expr $(, $fallback:expr)?) => {{
        use $crate::support::leaves::Outcome;
        extern "C" fn leaf($($env: sunda_runtime::Quick<'_> $(, $name: $type)*)?) -> <$outcome as Outcome>::Register {
            <$outcome as Outcome>::register($body)
        }
        // SAFETY: that a row in brackets is such a function is the table's contract.
        let leaf = unsafe { sunda_runtime::Leaf::new(leaf as *const (), <$outcome as Outcome>::MAY_DECLINE) };
        sunda_runtime::Binding::Leaf(leaf, natives!(@fallback $($fallback)?))
    }};
    (@binding $($native:tt)*) => {
        sunda_runtime::Binding::Native(natives!(@function $($native)*))
    };
    (@fallback) => {
        |_, _| Err(sunda_runtime::Throw::bare("java/lang/NullPointerException"))
    };
    (@fallback $native:expr) => {
        $native
    };
    (@function => $function:expr) => {
        |env, arguments| $crate::support::table::Function::invoke($function, env, arguments)
    };
    (@function () => $body:expr) => {
        |_, _| Ok($body.into())
    };
    (@function ($env:pat $(, $name:tt: $type:ty)+) => $body:expr) => {
        |env, arguments| {
            let mut rest = arguments.iter();
            $(let $name: $type = $crate::support::table::next(env, &mut rest)?;)+
            let $env = env;
            Ok($body.into())
        }
    };
    (@function ($env:pat) => $body:expr) => {
        |$env, _| Ok($body.into())
    };
}

pub trait Argument: Sized {
    fn convert(env: &Env, value: Value) -> Result<Self>;
}

pub fn next<T: Argument>(env: &Env, rest: &mut std::slice::Iter<'_, Value>) -> Result<T> {
    let mismatch = || Throw::new("java/lang/InternalError", "a native of this JDK has an unexpected descriptor");
    T::convert(env, *rest.next().ok_or_else(mismatch)?)
}

macro_rules! arguments {
    ($($type:ty: |$env:pat_param, $value:ident| $conversion:expr,)*) => {
        $(impl Argument for $type {
            fn convert($env: &Env, $value: Value) -> Result<Self> {
                Ok($conversion)
            }
        })*
    };
}

arguments! {
    (): |_, _ignored| (),
    Value: |_, value| value,
    bool: |_, value| value.boolean(),
    i32: |_, value| value.int(),
    i64: |_, value| value.long(),
    f32: |_, value| value.float(),
    f64: |_, value| value.double(),
    Object: |_, value| value.object()?,
    ClassId: |env, value| env.mirrored_class(value.object()?),
    String: |env, value| env.string(value.object()?),
}

/// A reference that may be null. For any other reference type, null throws `NullPointerException`.
impl<T: Argument> Argument for Option<T> {
    fn convert(env: &Env, value: Value) -> Result<Self> {
        value.reference().map(|_| T::convert(env, value)).transpose()
    }
}

/// A Rust type that a native may return, and the Java type that it stands for.
pub trait ResultType {
    const KIND: Option<Kind>;
}

macro_rules! result_types {
    ($($type:ty: $kind:ident),*) => {
        $(impl ResultType for $type {
            const KIND: Option<Kind> = Some(Kind::$kind);
        })*
    };
}

result_types!((): Void, bool: Boolean, i8: Byte, u16: Char, i16: Short, i32: Int, i64: Long, f32: Float, f64: Double);
result_types!(Object: Reference, RawReference: Reference);

impl ResultType for Value {
    const KIND: Option<Kind> = None;
}

/// A reference that may be null, or the result of a leaf that may decline.
impl<T: ResultType> ResultType for Option<T> {
    const KIND: Option<Kind> = T::KIND;
}

pub const fn get_result_kind<Parameters, Body: Function<Parameters>>(_: &Body) -> Option<Kind> {
    Body::RESULT
}

pub trait Function<Parameters> {
    const RESULT: Option<Kind>;

    fn invoke(self, env: &Env, arguments: &[Value]) -> Result<Value>;
}

macro_rules! functions {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<Body, Output: Into<Value> + ResultType, $first: Argument, $($rest: Argument),*>
            Function<($first, $($rest,)*)> for Body
        where
            Body: Fn(&Env, $first, $($rest),*) -> Result<Output>,
        {
            const RESULT: Option<Kind> = Output::KIND;

            fn invoke(self, env: &Env, arguments: &[Value]) -> Result<Value> {
                let mut rest = arguments.iter();
                self(env, next(env, &mut rest)?, $(next::<$rest>(env, &mut rest)?),*).map(Into::into)
            }
        }
        functions!($($rest)*);
    };
}

functions!(A B C D E F G H I J K L);
