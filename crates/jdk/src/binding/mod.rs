//! The one place that knows every native, and what the runtime calls.

mod hints;
mod natives;
mod roles;
mod substitutes;
mod unbound;
