//! An engine's address space, allocation and generational collector.
//!
//! A [`Heap`] reserves the whole range that [`sunda_meta::layout`] describes. It interprets only the card table and
//! what lies above the base; the constants and the metadata are zeroed memory for the runtime to fill. Of a class it
//! reads `INSTANCE_BYTES`, `ELEMENT_BYTES` and `REFERENCE_OFFSETS` in its record, and `MIRROR` once a mirror is mortal.
//!
//! ```text
//! base: mirrors   old generation ->   <- fixed space   survivors   eden   survivors   the collector's side tables
//! ```
//!
//! The heap knows no threads. The runtime stops them all, then calls [`Heap::collect`] with its [`Roots`].

mod address_space;
mod allocation;
mod barrier;
mod bitmap;
mod cards;
mod collection;
mod compact;
mod copying;
mod fixed;
mod free_list;
mod heap;
mod iteration;
mod mirrors;
mod nursery;
mod object;
mod old;
mod policy;
mod references;
mod reservation;
mod roots;
mod scavenge;
mod usage;
mod verify;

pub use allocation::{AllocationBuffer, Request};
pub use barrier::CardTableBarrierSet;
pub use collection::{Collection, Goal};
pub use copying::{Word, copy_elements, copy_references};
pub use free_list::FreeList;
pub use heap::{Heap, Options, Statistics};
pub use object::Strength;
pub use policy::{get_memory_bytes, list_control_group_directories};
pub use reservation::{MAX_HEAP_BYTES, MIN_HEAP_BYTES, ReserveError};
pub use roots::{Roots, Visitor};
pub use usage::{CollectionRecord, Space, Usage};
pub use verify::Corruption;
