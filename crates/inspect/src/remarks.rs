//! Collects what the optimizer says through `tracing` while it compiles on this thread, and prints it under the source.
//!
//! Whoever listened before goes on getting what they asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};
use std::sync::{Arc, Mutex};

use sunda_meta::{MetadataProvider, MethodId, Position};
use tracing::field::{Field, Visit};
use tracing::subscriber::Interest;
use tracing::{Dispatch, Event, Metadata, Subscriber, dispatcher, span};

use crate::listing::Plain;
use crate::sources::Sources;

const REMARK: &str = "sunda::remark";
const INLINE: &str = "sunda::inline";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub position: Position,
    /// A verdict, a colon, and the reason.
    pub text: String,
}

impl Remark {
    /// Whether it tells of something that the optimizer could not do.
    pub fn is_miss(&self) -> bool {
        let verdict = self.text.split(':').next().unwrap_or_default();
        verdict.starts_with("not ") || verdict.ends_with(" kept") || verdict.ends_with(" failed")
    }
}

/// Runs a compilation of `root`, and returns its remarks without repeats: those on `root` first, each method's in the
/// order of its bytecode.
pub fn collect<T>(root: MethodId, compile: impl FnOnce() -> T) -> (T, Vec<Remark>) {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let listener = Listener { outer: dispatcher::get_default(Dispatch::clone), heard: heard.clone() };
    let outcome = tracing::subscriber::with_default(listener, compile);
    let mut remarks: Vec<Remark> = std::mem::take(&mut heard.lock().expect("nothing panics under this lock"));
    let mut seen = BTreeSet::new();
    remarks.retain(|remark| seen.insert((remark.position.method, remark.position.bci, remark.text.clone())));
    remarks.sort_by_key(|remark| (remark.position.method != root, remark.position.method, remark.position.bci));
    (outcome, remarks)
}

/// Each method that has remarks, with the lines that they are on.
pub fn explain(host: &dyn MetadataProvider, root: MethodId, remarks: &[Remark], sources: &Sources) -> String {
    let mut text = String::new();
    for group in remarks.chunk_by(|x, y| x.position.method == y.position.method) {
        let method = group[0].position.method;
        let (holder, inlined) = (host.method(method).holder, if method == root { "" } else { ", inlined" });
        let file = host.source_file(holder).map(|file| format!(" in {}", Plain(file))).unwrap_or_default();
        _ = writeln!(text, "{}{file}{inlined}", Plain(&host.method_name(method)));
        let (source, mut lines) = (sources.find(host, holder), BTreeMap::<_, Vec<_>>::new());
        for remark in group {
            let line = host.body(method).and_then(|body| body.code.line_at(remark.position.bci));
            lines.entry(line).or_default().push(remark);
        }
        for (line, remarks) in lines {
            if let Some(line) = line {
                let code = source.as_ref().and_then(|source| source.lines().nth((line as usize).checked_sub(1)?));
                _ = writeln!(text, "{line:>6} | {}", Plain(code.unwrap_or_default().trim()));
            }
            for remark in remarks {
                let sign = if remark.is_miss() { '-' } else { '+' };
                _ = writeln!(text, "       {sign} @{} {}", remark.position.bci, Plain(&remark.text));
            }
        }
    }
    if text.is_empty() { format!("{}: nothing to remark on\n", Plain(&host.method_name(root))) } else { text }
}

#[derive(Default)]
struct Fields(BTreeMap<&'static str, String>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.0.insert(field.name(), format!("{value:?}"));
    }
}

impl Fields {
    fn remark(&self, target: &str) -> Option<Remark> {
        let field = |name| self.0.get(name).map(String::as_str);
        let position =
            Position { method: MethodId(field("method_id")?.parse().ok()?), bci: field("bci")?.parse().ok()? };
        let text = match target {
            INLINE => {
                let not = if field("inlined")? == "true" { "" } else { "not " };
                format!("{not}inlined: {}, because {}", field("callee")?, field("reason")?)
            }
            _ => field("text")?.into(),
        };
        Some(Remark { position, text })
    }
}

struct Listener {
    outer: Dispatch,
    heard: Arc<Mutex<Vec<Remark>>>,
}

impl Subscriber for Listener {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        matches!(metadata.target(), REMARK | INLINE) || self.outer.enabled(metadata)
    }

    fn event(&self, event: &Event<'_>) {
        if let target @ (REMARK | INLINE) = event.metadata().target() {
            let mut fields = Fields::default();
            event.record(&mut fields);
            self.heard.lock().expect("nothing panics under this lock").extend(fields.remark(target));
        }
        if self.outer.enabled(event.metadata()) {
            self.outer.event(event);
        }
    }

    fn new_span(&self, attributes: &span::Attributes<'_>) -> span::Id {
        self.outer.new_span(attributes)
    }

    fn record(&self, span: &span::Id, values: &span::Record<'_>) {
        self.outer.record(span, values);
    }

    fn record_follows_from(&self, span: &span::Id, follows: &span::Id) {
        self.outer.record_follows_from(span, follows);
    }

    fn enter(&self, span: &span::Id) {
        self.outer.enter(span);
    }

    fn exit(&self, span: &span::Id) {
        self.outer.exit(span);
    }

    fn clone_span(&self, span: &span::Id) -> span::Id {
        self.outer.clone_span(span)
    }

    fn try_close(&self, span: span::Id) -> bool {
        self.outer.try_close(span)
    }
}
