//! Barriers that one thread has all the others of the process execute.

use std::sync::OnceLock;

use rustix::thread::{MembarrierCommand, membarrier, membarrier_query};

pub fn has_membarrier() -> bool {
    membarrier_query().contains_command(MembarrierCommand::PrivateExpedited)
}

/// Has every other thread of the process execute a fence.
pub fn fence_other_threads() {
    // Registering is slow once there are threads, so a process that never needs it does not.
    static REGISTERED: OnceLock<rustix::io::Result<()>> = OnceLock::new();
    REGISTERED
        .get_or_init(|| membarrier(MembarrierCommand::RegisterPrivateExpedited))
        .and_then(|()| membarrier(MembarrierCommand::PrivateExpedited))
        .expect("the kernel offered this kind of membarrier");
}

/// Has every thread of the process execute a serializing instruction, as cross-modifying code requires (Intel SDM,
/// volume 3A). It fails if the kernel has no such barrier.
pub fn serialize_processors() -> rustix::io::Result<()> {
    let serialize = || membarrier(MembarrierCommand::PrivateExpeditedSyncCore);
    serialize().or_else(|_| membarrier(MembarrierCommand::RegisterPrivateExpeditedSyncCore).and_then(|()| serialize()))
}
