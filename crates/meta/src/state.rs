//! The safepoints of optimized code: which values are references, and how to rebuild baseline frames.

use std::ops::Range;

use crate::convention::Location;
use crate::{ClassId, Constant, Kind, Position, Speculation};

/// A place that holds a reference at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Root {
    pub location: Location,
    /// It holds the object's 64-bit address (the base, for null) and not a 32-bit reference.
    pub is_address: bool,
}

/// One slot of a frame state, or one field of a removed object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StateValue {
    /// Dead, or the second half of a `long` or `double`. It is rebuilt as zero.
    Dead,
    Constant(Constant),
    /// Of a stack kind.
    Located(Kind, Location),
    /// The `int` there, plus a constant.
    Sum(Location, i32),
    /// The object at this index of the site's removed objects.
    Removed(u32),
}

/// Where in its instruction a frame stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Resume {
    /// Execute the instruction, whose operands are on the stack.
    Before,
    /// The instruction, a call, `monitorenter` or `monitorexit`, has popped its operands and is in progress. Continue
    /// with its outcome. All outer frames are in this state.
    During,
}

/// One bytecode frame.
#[derive(Clone, Debug, PartialEq)]
pub struct FrameValues {
    pub position: Position,
    pub resume: Resume,
    /// In [`Safepoints::values`]: `max_locals` locals, the operands, then for a synchronized method its locked object.
    pub values: Range<u32>,
}

/// An object whose allocation the compiler removed. Deoptimization makes it, once, however often it is named.
#[derive(Clone, Debug, PartialEq)]
pub struct RemovedObject {
    pub class: ClassId,
    /// In [`Safepoints::values`]: an array's elements, or fields in the order of
    /// [`MetadataProvider::instance_fields`](crate::MetadataProvider::instance_fields).
    pub values: Range<u32>,
    /// How many times the thread has locked it.
    pub locks: u32,
    /// Of a box that `valueOf` would have taken from there, if it has one for the value.
    pub cache: Option<BoxCache>,
}

/// The array in which a class keeps its boxes of small values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BoxCache {
    pub array: crate::ObjectId,
    /// The value of the first.
    pub low: i32,
}

/// What the unwinder does with an exception that reaches a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnException {
    /// Pop the frame.
    Unwind,
    /// Continue at this offset, with the exception in the thread's result slot.
    Handler(u32),
    /// A handler or an unlock was not compiled. Log [`Reason::Exception`](crate::Reason::Exception) for the site's
    /// frames, retire the code, deoptimize, and throw in the innermost frame.
    Rethrow,
    /// Drop the exception and deoptimize: baseline code executes the instruction again, and throws where it should.
    Retry,
}

/// A return address of optimized code.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub offset: u32,
    /// In [`Safepoints::roots`]. No place is listed twice. A guard has none: its frame is read at once.
    pub roots: Range<u32>,
    /// In [`Safepoints::frames`], the outermost first. Exact enough for a stack trace wherever one can be taken.
    pub frames: Range<u32>,
    /// In [`Safepoints::objects`].
    pub objects: Range<u32>,
    pub on_exception: OnException,
    /// At a guard, the guess to log. The code is then retired, though frames that run it may go on.
    pub speculation: Option<Speculation>,
}

/// All sites of one compilation, in flat tables.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Safepoints {
    /// Sorted by offset.
    pub sites: Vec<Site>,
    pub roots: Vec<Root>,
    pub frames: Vec<FrameValues>,
    pub objects: Vec<RemovedObject>,
    pub values: Vec<StateValue>,
}

impl Safepoints {
    pub fn site(&self, offset: u32) -> Option<&Site> {
        self.sites.binary_search_by_key(&offset, |site| site.offset).ok().map(|index| &self.sites[index])
    }

    pub fn roots(&self, site: &Site) -> &[Root] {
        slice(&self.roots, &site.roots)
    }

    pub fn frames(&self, site: &Site) -> &[FrameValues] {
        slice(&self.frames, &site.frames)
    }

    pub fn objects(&self, site: &Site) -> &[RemovedObject] {
        slice(&self.objects, &site.objects)
    }

    pub fn values(&self, range: &Range<u32>) -> &[StateValue] {
        slice(&self.values, range)
    }
}

fn slice<'a, T>(table: &'a [T], range: &Range<u32>) -> &'a [T] {
    &table[range.start as usize..range.end as usize]
}
