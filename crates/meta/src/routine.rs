//! What machine code asks of the runtime. Every routine is reached through its slot in the engine's table.

use crate::layout;

/// An exception that an instruction itself throws.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::EnumString)]
pub enum Fault {
    /// The runtime derives the message from the site's bytecode.
    NullPointer,
    /// Arguments: index, length.
    IndexOutOfBounds,
    DivisionByZero,
    /// Arguments: the object, the class word of the cast.
    ClassCast,
    /// Argument: the object.
    ArrayStore,
    /// Argument: the length.
    NegativeArraySize,
}

impl Fault {
    pub const ALL: [Self; 6] = [
        Self::NullPointer,
        Self::IndexOutOfBounds,
        Self::DivisionByZero,
        Self::ClassCast,
        Self::ArrayStore,
        Self::NegativeArraySize,
    ];
}

macro_rules! routines {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A routine of the runtime.
        ///
        /// Unless it says otherwise, a routine takes its arguments from the thread's record and leaves its result
        /// there, preserves every register but the flags, and is a safepoint: its return address must be a site.
        /// If it throws to a handler in the calling frame, the registers are preserved too.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Routine {
            $($(#[$doc])* $name,)*
            /// Throws a new exception.
            Raise(Fault),
            /// Returns a new exception, with the site's stack trace.
            Create(Fault),
        }

        impl Routine {
            const PLAIN: &[Self] = &[$(Self::$name),*];

            /// The position in the engine's table.
            pub const fn index(self) -> u32 {
                enum Plain { $($name),* }
                match self {
                    $(Self::$name => Plain::$name as u32,)*
                    Self::Raise(fault) => Self::PLAIN.len() as u32 + 2 * fault as u32,
                    Self::Create(fault) => Self::Raise(fault).index() + 1,
                }
            }
        }
    };
}

routines! {
    /// Jumped to from a failed entry check, before the method has a frame: the arguments are as its caller left them,
    /// `eax` is the method and `r10d` the stack that it needs. Throws `StackOverflowError` from the call, or stops at a
    /// safepoint and then enters the method again.
    Enter,
    /// Like `Enter`, from baseline code whose call counter ran out.
    EnterHot,
    /// Called in place of an interface method whose selector is not in its slot, with the receiver's class word in
    /// `r10d`.
    InterfaceMiss,

    Poll,
    /// From a baseline loop header whose counter ran out, with the whole frame stored. May replace the frame by OSR.
    LoopHot,
    /// From baseline code that left out the site's instruction, with the whole frame stored. Continues in code that
    /// has it, and never returns.
    Complete,
    /// Continues in baseline code from the site's frame state, and never returns.
    Deoptimize,
    /// Resolves the baseline site's instruction and initializes what it must. `rax` holds the address of a 16-byte cell
    /// in the metadata, and on return that of the [`Link`], which lasts until the next routine. The cell gets the link
    /// too, its first 32 bits last, once it holds for every thread.
    Link,
    /// Argument: a class word.
    Initialize,
    /// Argument: the class word of an initialized class. Like an object from the inline path, the result of this and
    /// of `NewArray` needs no card marks until the next safepoint.
    NewInstance,
    /// Arguments: the array's class word, the length, which may be negative.
    NewArray,
    /// Arguments: the array's class word, the number of lengths, the address of the first. They lie 8 bytes apart.
    NewMultiArray,
    /// In place of `Object.<init>`. Argument: an object whose class [has a finalizer](layout::object::HAS_FINALIZER).
    RegisterFinalizer,
    /// Argument: an object.
    Lock,
    /// Argument: an object. Is a safepoint only if it throws, and then from a site that may have no frame state.
    Unlock,
    /// In place of `Lock` and its fast path, in a method that may not [pair](crate::MetadataProvider::pairs_monitors) its monitors.
    LockInFrame,
    /// Likewise for `Unlock`.
    UnlockInFrame,
    /// Before such a method returns, and in place of its own `Unlock`. Is a safepoint only if it throws.
    ReturnFromFrame,
    /// Argument: an exception, not null. Preserves no register. A method that has nothing to catch or unlock may pop
    /// its frame and jump here, which is quick if its caller [listens](crate::convention::LISTENER).
    Throw,
    /// Arguments: two class words. Gives 1 if the second is a secondary supertype of the first, else 0. No safepoint.
    IsSubtype,

    /// `fn(f32, f32) -> f32`. This and those below are C functions, and no safepoints.
    FloatRemainder,
    /// `fn(f64, f64) -> f64`.
    DoubleRemainder,
    /// `fn(to: *mut u8, from: *const u8, bytes: usize)`; the ranges may overlap, and no element is split.
    CopyBytes,
    /// Like `CopyBytes` for references, with the engine's base as a fourth argument. Marks the cards.
    CopyReferences,
}

impl Routine {
    /// Every routine, in the order of the table.
    pub fn all() -> impl Iterator<Item = Self> {
        let faults = Fault::ALL.into_iter().flat_map(|fault| [Self::Raise(fault), Self::Create(fault)]);
        Self::PLAIN.iter().copied().chain(faults)
    }

    /// The displacement from the base of the slot that holds its address.
    pub const fn slot(self) -> i32 {
        layout::metadata(layout::ROUTINES + 8 * self.index())
    }
}

/// What an instruction of baseline code needs of the constant pool: four 32-bit words, the first never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// Field instructions: the offset in the object, or for a static field from the base; then 1 if it is volatile.
    Field { offset: u32, volatile: bool },
    /// `new`, `newarray`, `anewarray`, `multianewarray` (the class of the result), `checkcast` and `instanceof`.
    Class { word: u32 },
    /// `ldc` of anything but a number literal: where the value is, as a displacement from the base.
    Constant { displacement: i32 },
    /// `invokestatic`, `invokespecial`, `invokevirtual` and `invokedynamic`. The code address is at the metadata
    /// offset `offset + (receiver's class word & mask)`; the mask is zero for all but `invokevirtual`.
    Call { method: crate::MethodId, offset: u32, mask: u32 },
    /// `invokeinterface`, whatever it resolves to.
    Interface { selector: u32 },
}

impl Link {
    pub const fn words(self) -> [u32; 4] {
        match self {
            Self::Field { offset, volatile } => [offset, volatile as u32, 0, 0],
            Self::Class { word } => [word, 0, 0, 0],
            Self::Constant { displacement } => [displacement as u32, 0, 0, 0],
            Self::Call { method, offset, mask } => [method.0, offset, mask, 0],
            Self::Interface { selector } => [selector, 0, 0, 0],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_are_dense_and_fit_the_table() {
        for (position, routine) in Routine::all().enumerate() {
            assert_eq!(routine.index() as usize, position);
            assert!(routine.slot() < layout::metadata(layout::ENTRY_CELLS));
        }
    }
}
