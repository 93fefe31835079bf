//! The explorer: one page that holds a compilation as JSON, and the scripts that show it. It loads nothing.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::Register;
use serde_json::{Value, json};
use sunda_backend::Intervals;
use sunda_bytecode::{BciBlockMapping, BlockKind, BytecodeStream};
use sunda_classfile::descriptor;
use sunda_ir::{NodeId, Rule};
use sunda_meta::convention::Location;
use sunda_meta::{MachineCode, MetadataProvider, MethodId, Note, OptimizeRequest};

use crate::history::{History, Phase, Step};
use crate::listing::{self, Plain, Row};
use crate::remarks::Remark;
use crate::snapshot::{Block, Node, number};
use crate::sources::Sources;
use crate::svg::markup;

const BODY: &str = include_str!("../page/body.html");
const STYLE: &str = include_str!("../page/style.css");
const SCRIPTS: [&str; 6] = [
    include_str!("../page/model.js"),
    include_str!("../page/layout.js"),
    include_str!("../page/pictures.js"),
    include_str!("../page/canvas.js"),
    include_str!("../page/panes.js"),
    include_str!("../page/controls.js"),
];

/// All that the page shows of one compilation.
pub struct Explorer<'a> {
    pub host: &'a dyn MetadataProvider,
    pub request: &'a OptimizeRequest,
    pub history: &'a History,
    pub intervals: &'a Intervals,
    pub code: &'a MachineCode,
    pub remarks: &'a [Remark],
    pub sources: &'a Sources,
}

impl Explorer<'_> {
    /// The page, which opens at this phase or else the last.
    pub fn page(&self, phase: Option<&str>) -> String {
        // In JSON a `<` can only be inside a string, where the escape means the same and cannot end the script.
        let data = self.data(phase).to_string().replace('<', "\\u003c");
        let (title, script) = (markup(&self.host.method_name(self.request.method)), SCRIPTS.concat());
        format!(
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{title} - Sunda</title>
<style>
{STYLE}</style>
{BODY}<script type="application/json" id="data">{data}</script>
<script>
"use strict";
{script}</script>
</html>
"#
        )
    }

    fn data(&self, phase: Option<&str>) -> Value {
        let (phases, root) = (self.history.take(), self.request.method);
        let nodes = phases.iter().flat_map(|phase| &phase.steps).flat_map(|step| &step.written);
        let positions =
            nodes.map(|written| written.1.position).chain(self.remarks.iter().map(|remark| remark.position));
        let methods: BTreeSet<_> = positions.map(|position| position.method).chain([root]).collect();
        let remarks = self.remarks.iter().map(|remark| {
            json!({ "method": remark.position.method.0, "bci": remark.position.bci, "text": remark.text, "miss": remark.is_miss() })
        });
        let (mut texts, mut previous) = (BTreeMap::new(), None);
        let with_new_blocks =
            phases.iter().map(|phase| phase_data(phase, previous.replace(&phase.blocks) != Some(&phase.blocks)));
        json!({
            "root": root.0,
            "osr": self.request.osr.map(|osr| osr.bci),
            "speculative": self.request.speculate,
            "opening": phase,
            "methods": methods.into_iter().filter_map(|method| self.method(method, &mut texts)).collect::<Value>(),
            "rules": Rule::ALL.iter().map(|rule| (rule.name(), rule.description())).collect::<Value>(),
            "phases": with_new_blocks.collect::<Value>(),
            "remarks": remarks.collect::<Value>(),
            "intervals": intervals_data(self.intervals),
            "code": self.machine_code(),
            "codeBytes": self.code.bytes.len(),
        })
    }

    /// A method's bytecode, and the part of its source from its signature to its closing brace.
    fn method(&self, method: MethodId, texts: &mut BTreeMap<u32, Option<String>>) -> Option<Value> {
        let (info, body) = (self.host.method(method), self.host.body(method)?);
        let mapping = BciBlockMapping::build(body.code, body.pool, 0).ok();
        let start = |kind| if let BlockKind::Code { start, .. } = kind { Some(start) } else { None };
        let blocks = mapping.iter().flat_map(|mapping| {
            mapping.ids().filter_map(move |id| {
                let successors: Vec<_> = mapping.successors(id).iter().filter_map(|&to| start(mapping[to].kind)).collect();
                Some(json!({ "start": start(mapping[id].kind)?, "successors": successors, "header": mapping[id].is_loop_header() }))
            })
        });
        let (mut stream, mut bytecode, mut lines) =
            (BytecodeStream::new(&body.code.bytes), Vec::new(), BTreeSet::new());
        while stream.next().is_some() {
            let line = body.code.line_at(stream.bci());
            lines.extend(line);
            bytecode.push(json!([stream.bci(), line, Plain(&stream.describe(body.pool)).to_string()]));
        }
        let text = texts.entry(info.holder.0).or_insert_with(|| self.sources.find(self.host, info.holder));
        let source = text.as_deref().zip(lines.first().zip(lines.last()));
        let source = source.map(|(text, (&first, &last))| excerpt(text, first as usize, last as usize));
        Some(json!({
            "id": method.0,
            "name": Plain(&self.host.method_name(method)).to_string(),
            "signature": signature(&info.descriptor),
            "file": self.host.source_file(info.holder),
            "source": source,
            "bytecode": bytecode,
            "blocks": blocks.collect::<Value>(),
        }))
    }

    fn machine_code(&self) -> Value {
        let mut origin = None;
        let rows = listing::rows(self.host, self.request.method, self.code).into_iter().filter_map(|row| match row {
            Row::Label(label) => Some(json!({ "label": label })),
            Row::Note(Note::Comment(comment)) => Some(json!({ "comment": comment })),
            Row::Note(Note::Position(_)) => None,
            Row::Note(Note::Instruction { index, node }) => {
                origin = Some([index, node]);
                None
            }
            Row::Code { offset, assembly, remark } => {
                let origin = origin.filter(|_| offset < self.code.instruction_bytes.into());
                Some(json!({ "offset": offset, "text": assembly, "remark": remark, "origin": origin }))
            }
        });
        rows.collect()
    }
}

/// The numbered lines from `first` to `last`, and those around them that look like their method's head and end.
fn excerpt(text: &str, first: usize, last: usize) -> Vec<(usize, &str)> {
    const REACH: usize = 8;
    let lines: Vec<_> = (1..).zip(text.lines()).collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let Some(&(_, opening)) = lines.get(first.wrapping_sub(1)) else { return Vec::new() };
    let is_outer = |line: &&(usize, &str)| !line.1.trim().is_empty() && indent(line.1) < indent(opening);
    let head = lines[..first].iter().rev().take(REACH).find(is_outer).map_or(first, |line| line.0);
    let end = lines.iter().skip(last - 1).take(REACH).find(is_outer).map_or(last, |line| line.0);
    lines[head - 1..end.min(lines.len())].to_vec()
}

fn phase_data(phase: &Phase, has_new_blocks: bool) -> Value {
    let numbers = |nodes: &[NodeId]| nodes.iter().map(|&node| number(node)).collect::<Value>();
    let node = |(id, node): &(NodeId, Node)| {
        let Node { label, family, stamp, inputs, anchor, has_state, position, block } = node;
        let (id, block) = (number(*id), number(*block));
        json!([
            id,
            label,
            family.name(),
            stamp,
            numbers(inputs),
            anchor,
            has_state,
            position.method.0,
            position.bci,
            block
        ])
    };
    let step = |Step { rule, written, removed }: &Step| json!({ "rule": rule.map(Rule::name), "written": written.iter().map(node).collect::<Value>(), "removed": numbers(removed) });
    let block = |block: &Block| {
        json!({
            "id": number(block.id),
            "successors": block.successors.iter().map(|&id| number(id)).collect::<Value>(),
            "frequency": block.frequency,
            "depth": block.loop_depth,
            "header": block.is_header,
            "nodes": numbers(&block.nodes),
        })
    };
    json!({
        "name": phase.name,
        "steps": phase.steps.iter().map(step).collect::<Value>(),
        "blocks": has_new_blocks.then(|| phase.blocks.iter().map(block).collect::<Value>()),
    })
}

fn intervals_data(intervals: &Intervals) -> Value {
    let place = |location| match location {
        Location::General(number) => format!("{:?}", Register::RAX + u32::from(number)).to_lowercase(),
        Location::Vector(number) => format!("xmm{number}"),
        Location::Stack(offset) => format!("[rsp+{offset}]"),
    };
    let values = intervals.values.iter().map(|value| {
        let spans =
            value.spans.iter().map(|span| json!([span.positions.start, span.positions.end, place(span.location)]));
        json!({ "node": number(value.node), "spans": spans.collect::<Value>(), "uses": value.uses })
    });
    json!({
        "blocks": intervals.blocks.iter().map(|(id, span)| json!([number(*id), span.start, span.end])).collect::<Value>(),
        "instructions": intervals.instructions.iter().map(|&(index, node)| json!([index, number(node)])).collect::<Value>(),
        "values": values.collect::<Value>(),
    })
}

/// `(int[], int[]) → int`.
fn signature(text: &str) -> String {
    let parameters: Vec<_> = descriptor::parameters(text).map(descriptor::java_name).collect();
    format!("({}) → {}", parameters.join(", "), descriptor::java_name(descriptor::result(text)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_runs_from_the_signature_to_the_closing_brace() {
        let text = "class A {\n  int f() {\n    // one\n    return 1;\n  }\n}";
        assert_eq!(excerpt(text, 4, 4).iter().map(|line| line.0).collect::<Vec<_>>(), [2, 3, 4, 5]);
        assert_eq!(excerpt(text, 4, 900).len(), 5);
        assert!(excerpt(text, 0, 0).is_empty() && excerpt(text, 70, 80).is_empty());
    }
}
