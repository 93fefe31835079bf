//! The calls that the linkers of method handles go on to.

use rustc_hash::FxHashMap;
use sunda_meta::{CallInfo, Dispatch, layout};

use crate::arch::x64::stubs;
use crate::classes::FreedMetadata;
use crate::{Result, Runtime};

/// The calls that linkers lead to. Each has three words of metadata, as those of a [`Link::Call`](sunda_meta::Link).
#[derive(Default)]
pub(crate) struct Links {
    offsets: FxHashMap<CallInfo, u32>,
    calls: FxHashMap<u32, CallInfo>,
}

impl Links {
    pub fn remove_freed(&mut self, freed: &FreedMetadata) {
        self.offsets.retain(|_, link| !freed.contains(*link));
        self.calls.retain(|link, _| !freed.contains(*link));
    }
}

impl Runtime {
    /// The number, never zero, by which a linker finds a call.
    pub fn link_to(&self, call: CallInfo) -> Result<u32> {
        let mut links = self.links.lock();
        if let Some(&known) = links.offsets.get(&call) {
            return Ok(known);
        }
        // An interface keeps the holders of its methods alive.
        let owner = match call.dispatch {
            Dispatch::Interface { interface, .. } => self.class(interface),
            _ => self.classes.get_holder(call.method),
        };
        let link = self.classes.allocate_list(
            owner,
            &match call.dispatch {
                Dispatch::Direct => [call.method.0, layout::entry_cell(call.method), 0],
                Dispatch::Virtual { offset } => [call.method.0, offset, u32::MAX],
                Dispatch::Interface { selector, .. } => [selector, stubs::SELECTOR_CALL_CELL, 0],
            },
        )?;
        links.offsets.insert(call, link);
        links.calls.insert(link, call);
        Ok(link)
    }

    pub fn linked_call(&self, link: u32) -> Option<CallInfo> {
        self.links.lock().calls.get(&link).copied()
    }
}
