//! The class library: an installed JDK's, booted only when a program needs it, or else a built-in minimum.
//!
//! [`ClassLibrary`] is what the runtime asks for classes, natives and dynamic call sites. The functions here are what a
//! host needs besides: running a program, and printing what Java code returns or throws.

#[macro_use]
mod support;

mod binding;
mod boot;
mod instrument;
mod invoke;
mod io;
mod jni;
mod lang;
mod management;
mod math;
mod net;
mod process;
mod reflect;
mod sandbox;
mod security;
mod specialization;

pub use boot::boot;
pub use boot::launcher::{MainArguments, main_method, run_main, shut_down};
pub use instrument::starting::{AgentJar, start_agents, start_launcher_agent};
pub use io::mapped_files::handle_mapping_faults;
pub use lang::backtrace::stack_trace;
pub use lang::display::display;
pub use lang::loaders::find_system_class;
pub use process::signals::{deliver_signal, handle_signals};
pub use sandbox::{may_host_call, may_host_use};
pub use specialization::{Refusal, bind_parameters, capture};
pub use support::boxes::{box_value, unbox, widen};
pub use support::config::{Config, Confinement, ResourceLimits};
pub use support::library::ClassLibrary;
pub use support::minimum::api_classes;
pub use support::network_grants::{EndpointGrant, IpNet, NetworkGrants};
pub use support::streams::Streams;
pub use support::vm_flags::VmFlags;
