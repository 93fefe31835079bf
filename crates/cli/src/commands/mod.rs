//! The commands that run once and exit.

pub mod api_jar;
pub mod call;
pub mod inspect;
pub mod java_home;
mod reports;
pub mod run;
pub mod survey;
