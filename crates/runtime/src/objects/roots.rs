//! The references that the runtime holds for all threads.

use std::sync::Arc;

use parking_lot::Mutex;

use super::constants::ConstantTable;
use super::interning::InternedStrings;
use crate::values::GlobalSlot;

#[derive(Default)]
pub(crate) struct RootTables {
    pub globals: Mutex<Vec<Arc<GlobalSlot>>>,
    pub interned: Mutex<InternedStrings>,
    pub constants: Mutex<ConstantTable>,
    /// `Reference` objects that wait for the library to enqueue them.
    pub cleared: Mutex<Vec<u32>>,
}
