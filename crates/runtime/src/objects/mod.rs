//! Java objects as Rust code uses them: allocation, fields, arrays, strings and constants.

mod arrays;
mod constants;
mod copying;
mod instances;
mod interning;
mod quick;
mod roots;
mod strings;

pub use arrays::Primitive;
pub(crate) use arrays::check_length;
pub use quick::{Quick, RawReference};
pub(crate) use roots::RootTables;
