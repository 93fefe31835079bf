//! The phases that remove, merge or copy branches and guards, and the edits of blocks that other phases share.

pub mod branches;
pub mod conditions;
pub mod duplication;
pub mod ranges;
pub mod simplify;
pub mod tables;
pub mod threading;
