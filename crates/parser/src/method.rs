//! What is worked out once for each method of a compilation: its blocks, liveness, profile and failed guesses.

use smallvec::SmallVec;
use sunda_bytecode::{BciBlockMapping, BlockId, BlockKind, BytecodeError, FrameShapes, LocalLiveness, Opcode};
use sunda_meta::{
    CompileError, Effort, Host, MethodBody, MethodId, MethodInfo, MethodProfile, Reason, SiteProfile, TypeProfile,
};

/// Without a profile, a loop is taken to run this often, and a path that only throws to be this rare.
pub const GUESSED_ITERATIONS: f32 = 10.0;
pub const RARE: f32 = 1e-4;

pub struct MethodFacts<'h> {
    pub id: MethodId,
    pub info: &'h MethodInfo,
    pub body: MethodBody<'h>,
    pub blocks: BciBlockMapping,
    pub liveness: LocalLiveness,
    pub profile: Option<MethodProfile>,
    /// Whether a handler catches a class that cannot be loaded. Baseline code then has to do the dispatch.
    pub has_unresolved_handler: bool,
    /// For each block: how often it runs for each call, and whether all its paths throw.
    pub frequencies: SmallVec<f64, 8>,
    pub only_throws: SmallVec<bool, 16>,
    /// Whether it is the entry of a specialization.
    pub is_staged: bool,
    failures: Vec<(u32, Reason)>,
}

fn refusal(host: &dyn Host, method: MethodId, error: BytecodeError) -> CompileError {
    CompileError::TooLarge(format!("{}: {error}", host.method_name(method)))
}

impl<'h> MethodFacts<'h> {
    pub fn new(host: &'h dyn Host, id: MethodId, entry_bci: u32, speculate: bool) -> Result<Self, CompileError> {
        let missing = || CompileError::BadBytecode(format!("{} has no bytecode to compile", host.method_name(id)));
        let body = host.body(id).ok_or_else(missing)?;
        let blocks =
            BciBlockMapping::build(body.code, body.pool, entry_bci).map_err(|error| refusal(host, id, error))?;
        let liveness = LocalLiveness::compute(body.code, &blocks).map_err(|error| refusal(host, id, error))?;
        let mut caught = body.code.handlers.iter().filter_map(|handler| handler.catch_type);
        let mut failures = host.failures(id);
        failures.sort_unstable();
        let mut facts = Self {
            id,
            info: host.method(id),
            body,
            blocks,
            liveness,
            profile: speculate.then(|| host.profile(id)).flatten(),
            has_unresolved_handler: caught.any(|class| host.resolve_catch(id, class, Effort::Load).is_none()),
            frequencies: SmallVec::new(),
            only_throws: SmallVec::new(),
            is_staged: host.staging(id).is_some(),
            failures,
        };
        facts.find_throwing_blocks();
        facts.estimate_frequencies();
        Ok(facts)
    }

    pub fn shapes(&self, host: &dyn Host) -> Result<FrameShapes<'h>, CompileError> {
        FrameShapes::compute(self.body.code, self.body.pool, self.info.argument_kinds())
            .map_err(|error| refusal(host, self.id, error))
    }

    pub fn has_failed(&self, bci: u32, reason: Reason) -> bool {
        self.failures.binary_search(&(bci, reason)).is_ok()
    }

    pub fn types(&self, bci: u32) -> Option<&TypeProfile> {
        if let SiteProfile::Types(types) = self.profile.as_ref()?.at(bci)? { Some(types) } else { None }
    }

    /// How often each successor of a block was taken, if it ends in a profiled branch or switch.
    pub fn counts(&self, block: BlockId) -> Option<SmallVec<u64, 2>> {
        let BlockKind::Code { start, end } = self.blocks[block].kind else { return None };
        let sites = &self.profile.as_ref()?.sites;
        match sites[..sites.partition_point(|site| site.0 < end)].last().filter(|site| site.0 >= start)?.1 {
            SiteProfile::Branch { taken, not_taken } => Some([taken, not_taken].into()),
            SiteProfile::Switch(ref counts) => Some(counts.as_slice().into()),
            SiteProfile::Types(_) => None,
        }
    }

    fn find_throwing_blocks(&mut self) {
        self.only_throws = std::iter::repeat_n(false, self.blocks.blocks().len()).collect();
        for id in self.blocks.ids().rev() {
            self.only_throws[id.index()] = match (self.blocks[id].kind, self.blocks.successors(id)) {
                (BlockKind::Code { end, .. }, []) => self.body.code.bytes[end as usize - 1] == Opcode::Athrow as u8,
                (_, successors) => successors.iter().all(|successor| self.only_throws[successor.index()]),
            };
        }
    }

    fn estimate_frequencies(&mut self) {
        let guess = |id: BlockId| {
            let rarity = if self.only_throws[id.index()] && id != BlockId::ENTRY { RARE } else { 1.0 };
            f64::from(rarity * GUESSED_ITERATIONS.powi(self.blocks[id].loop_depth.min(4) as i32))
        };
        if self.profile.is_none() {
            self.frequencies = self.blocks.ids().map(guess).collect();
            return;
        }
        // Only splits have counts. They flow on to the blocks that follow, and once around each loop.
        let mut counts: SmallVec<Option<u64>, 8> = std::iter::repeat_n(None, self.blocks.blocks().len()).collect();
        let mut from_latches = counts.clone();
        for _ in 0..1 + usize::from(self.blocks.has_loops()) {
            counts = std::mem::replace(&mut from_latches, std::iter::repeat_n(None, counts.len()).collect());
            for id in self.blocks.ids() {
                let own = self.counts(id);
                counts[id.index()] = own.as_ref().map(|own| own.iter().sum()).or(counts[id.index()]);
                for (index, &to) in self.blocks.successors(id).iter().enumerate() {
                    let Some(count) = own.as_ref().map(|own| own[index]).or(counts[id.index()]) else { continue };
                    let sums = if to <= id { &mut from_latches } else { &mut counts };
                    *sums[to.index()].get_or_insert(0) += count;
                }
            }
        }
        let exits = self.blocks.ids().filter(|&id| self.blocks.successors(id).is_empty());
        let calls = exits.filter_map(|id| counts[id.index()]).sum::<u64>().max(1) as f64;
        self.frequencies = self
            .blocks
            .ids()
            .map(|id| counts[id.index()].map_or_else(|| guess(id), |count| count as f64 / calls))
            .collect();
    }
}
