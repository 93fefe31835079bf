//! Dumps of a graph for other tools: DOT for Graphviz, and JSON.

use std::fmt::Write;

use serde_json::{Value, json};
use sunda_ir::{Category, ControlFlow, Id, NodeId, Op, Schedule, StructuredGraph, Table};

/// A string of DOT that shows exactly this text.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.escape_debug().to_string().replace("\\'", "'").replace('&', "&amp;"))
}

/// Blocks are clusters of their scheduled nodes. Control edges are bold, anchors dashed; frame states are left out.
pub fn graph_dot(graph: &StructuredGraph<'_>) -> String {
    let flow = ControlFlow::new(graph);
    let schedule = Schedule::new(graph, &flow);
    let title = quoted(&format!("{} after {}", graph.host.method_name(graph.method), graph.phase));
    let mut lines =
        vec![format!("digraph {title} {{\n  label={title};\n  node [fontname=monospace, fontsize=10, style=filled];")];
    let mut edges = String::new();
    for &block in &flow.order {
        lines.push(format!(
            "  subgraph cluster_{block} {{\n    label=\"{block}, frequency {:.3}\"; color=gray;",
            flow.frequency(block)
        ));
        let mut previous = None;
        for &node in schedule.nodes(block) {
            let op = graph.op(node);
            let mut label = format!("{node} {} {}", graph.label(node), graph.describe_stamp(node));
            let values = &graph.inputs(node)[..graph.inputs(node).len() - usize::from(op.has_state())];
            for (index, &input) in values.iter().enumerate().filter(|(_, input)| input.is_some()) {
                let style = if op.anchor_input() == Some(index) { "dashed" } else { "solid" };
                _ = match graph.op(input) {
                    Op::Constant(_) => write!(label, " [{index}: {}]", graph.label(input)),
                    _ => writeln!(edges, "  {input} -> {node} [label={index}, style={style}, color=steelblue];"),
                };
            }
            let look = if op.category() == Category::Floating {
                "ellipse, fillcolor=aliceblue"
            } else {
                "box, fillcolor=mistyrose"
            };
            lines.push(format!("    {node} [label={}, shape={look}];", quoted(label.trim_end())));
            if let Some(previous) = (op.category() != Category::Floating).then(|| previous.replace(node)).flatten() {
                _ = writeln!(edges, "  {previous} -> {node} [style=bold, color=firebrick];");
            }
        }
        lines.push("  }".into());
        for &successor in &graph.block(block).successors {
            _ = writeln!(
                edges,
                "  {} -> {} [style=bold, color=firebrick];",
                graph.block(block).terminator,
                graph.block(successor).begin
            );
        }
    }
    format!("{}\n{edges}}}\n", lines.join("\n"))
}

/// The blocks with their scheduled nodes, and every node in use, constants and frame states included.
pub fn graph_json(graph: &StructuredGraph<'_>) -> Value {
    let flow = ControlFlow::new(graph);
    let schedule = Schedule::new(graph, &flow);
    let ids = |ids: &[NodeId]| ids.iter().map(|id| id.some().map(Id::index)).collect::<Vec<_>>();
    let blocks = flow.order.iter().map(|&block| {
        json!({
            "id": block.index(),
            "predecessors": graph.block(block).predecessors.iter().map(|id| id.index()).collect::<Vec<_>>(),
            "successors": graph.block(block).successors.iter().map(|id| id.index()).collect::<Vec<_>>(),
            "dominator": flow.dominator(block).some().map(Id::index),
            "loop_depth": flow.loop_depth(block),
            "frequency": flow.frequency(block),
            "nodes": ids(schedule.nodes(block)),
        })
    });
    let mut used: Vec<_> = flow.order.iter().flat_map(|&block| graph.fixed_nodes(block)).collect();
    used.extend(graph.floating_inputs(used.clone(), &mut Table::default(), |_| true));
    used.extend(used.clone().into_iter().flat_map(|node| graph.inputs(node)).filter(|input| input.is_some()));
    used.sort_unstable();
    used.dedup();
    let nodes = used.into_iter().map(|node| {
        let position = graph.position_of(node);
        json!({
            "id": node.index(),
            "label": graph.label(node),
            "category": format!("{:?}", graph.op(node).category()).to_lowercase(),
            "stamp": graph.describe_stamp(node),
            "inputs": ids(graph.inputs(node)),
            "method": graph.host.method_name(position.method),
            "bci": position.bci,
        })
    });
    let (blocks, nodes): (Vec<_>, Vec<_>) = (blocks.collect(), nodes.collect());
    json!({ "method": graph.host.method_name(graph.method), "phase": graph.phase, "blocks": blocks, "nodes": nodes })
}

/// Several graphs' JSON as one document: an array, unless there is just one.
pub fn json_document(mut graphs: Vec<Value>) -> String {
    format!("{:#}\n", if graphs.len() == 1 { graphs.remove(0) } else { graphs.into() })
}
