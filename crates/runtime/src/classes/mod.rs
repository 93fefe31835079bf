//! Classes and their members: loading, layout, linking and initialization, as chapter 5 of the JVMS has them.

mod access;
mod arena;
mod class;
mod constraints;
mod definition;
mod hierarchy;
mod initialization;
mod layout;
mod loading;
mod members;
mod metadata;
mod resolution;
mod schema;
mod selection;
mod selectors;
mod slots;
mod table;
mod unloading;
mod verification;
mod versions;

pub use class::{Class, Field};
pub use definition::{Definition, Trust};
pub(crate) use layout::{ARRAY_CLASS, IS_CLONEABLE, MIRRORED_CLASS};
pub use loading::{ClassOrigin, ClassSource, LoaderId};
pub(crate) use loading::{CoreClasses, Reach};
pub use members::Method;
pub(crate) use members::Origin;
pub(crate) use metadata::Metadata;
pub use schema::SchemaChange;
use slots::SlotTable;
pub use table::ClassTable;
pub(crate) use unloading::FreedMetadata;
pub use versions::{Redefinition, RedefinitionError, Transformed};
