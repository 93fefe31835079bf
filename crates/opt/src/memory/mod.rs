//! The phases that remove or combine loads and stores.

pub mod loads;
pub mod words;
