//! A still picture of the blocks, in layers by their longest path from the entry.
//!
//! An edge that skips layers runs down a lane on the left of them all, and a back edge up a lane on the right, so that
//! no edge crosses a block.

use std::collections::HashMap;
use std::fmt::Write;

use sunda_ir::BlockId;

use crate::listing::Plain;
use crate::snapshot::{Block, Family, Snapshot};

const CHARACTER: f64 = 7.25;
const ROW: f64 = 16.0;
const PADDING: f64 = 8.0;
const GAP: f64 = 44.0;
const LANE: f64 = 10.0;
const MAX_COLUMNS: usize = 96;

const STYLE: &str = "text{font:12px ui-monospace,Menlo,'DejaVu Sans Mono',monospace;fill:#1f2430;white-space:pre}\
.page{fill:#fff}.block{fill:#fafbfd;stroke:#8a93a6}.header{stroke:#b3541e;stroke-width:2}.title{font-weight:bold}\
.edge{fill:none;stroke:#5b6475;stroke-width:1.4;marker-end:url(#arrow)}.back{stroke:#b3541e}\
.value{fill:#1d5fbf}.phi{fill:#7a3fb8}.guard{fill:#9a6700}.memory{fill:#0b7a5c}.call{fill:#c2255c}";

/// A block's title, then its nodes.
struct Shape {
    rows: Vec<(String, String)>,
    layer: usize,
    left: f64,
    top: f64,
    width: f64,
    height: f64,
}

/// The graphs one below another.
pub fn graph_svg(method: &str, snapshots: &[Snapshot]) -> String {
    let (mut body, mut width, mut height) = (String::new(), 0.0_f64, 0.0);
    for snapshot in snapshots {
        let title = format!("{method} after {}", snapshot.phase);
        _ = writeln!(body, r#"<g transform="translate(0 {height:.0})">"#);
        _ = writeln!(body, r#"<text class="title" x="{GAP}" y="24">{}</text>"#, markup(&title));
        let [right, bottom] = draw(&mut body, snapshot);
        body += "</g>\n";
        (width, height) = (width.max(right).max(2.0 * GAP + CHARACTER * title.len() as f64), height + bottom);
    }
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}">
<style>{STYLE}</style>
<marker id="arrow" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" orient="auto"><path d="M0 0L8 4L0 8z" fill="#5b6475"/></marker>
<rect class="page" width="100%" height="100%"/>
{body}</svg>
"##
    )
}

/// Text that stays text in XML and HTML.
pub fn markup(text: &str) -> String {
    let plain = Plain(text).to_string().replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    plain.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn shape(snapshot: &Snapshot, block: &Block) -> Shape {
    let role = if block.is_header { "  loop header" } else { "" };
    let mut rows = vec![("title".into(), format!("{}{role}  \u{d7}{:.3}", block.id, block.frequency))];
    for (id, node) in block.nodes.iter().filter_map(|id| snapshot.nodes.get_key_value(id)) {
        let operands =
            node.operands().iter().filter(|input| input.is_some()).map(|input| match snapshot.nodes.get(input) {
                Some(constant) if constant.family == Family::Constant => constant.label.clone(),
                _ => input.to_string(),
            });
        let operands = operands.collect::<Vec<_>>().join(", ");
        let mut text = format!("{id} {}", node.label);
        _ = if operands.is_empty() { Ok(()) } else { write!(text, "({operands})") };
        _ = if node.stamp.is_empty() { Ok(()) } else { write!(text, " : {}", node.stamp) };
        if id == &block.nodes[block.nodes.len() - 1] {
            block.successors.iter().for_each(|successor| _ = write!(text, " {successor}"));
        }
        if let Some((end, _)) = text.char_indices().nth(MAX_COLUMNS) {
            text.replace_range(end.., "\u{2026}");
        }
        rows.push((node.family.name(), text));
    }
    let columns = rows.iter().map(|row| row.1.chars().count()).max().unwrap_or(0);
    let (width, height) = (columns as f64 * CHARACTER + 2.0 * PADDING, rows.len() as f64 * ROW + PADDING);
    Shape { rows, layer: 0, left: 0.0, top: 0.0, width, height }
}

/// Gives each edge the innermost lane that is free in all the layers that it passes. Returns how many there are.
fn assign_lanes(edges: &mut [(usize, usize, usize)], shapes: &[Shape]) -> usize {
    let layers = |&(from, to, _): &(usize, usize, usize)| {
        (shapes[from].layer.min(shapes[to].layer), shapes[from].layer.max(shapes[to].layer))
    };
    edges.sort_by_key(|edge| layers(edge).1 - layers(edge).0);
    let mut lanes: Vec<Vec<(usize, usize)>> = Vec::new();
    for edge in edges {
        let (first, last) = layers(edge);
        let is_free = |lane: &Vec<(usize, usize)>| lane.iter().all(|other| other.1 < first || other.0 > last);
        edge.2 = lanes.iter().position(is_free).unwrap_or(lanes.len());
        lanes.resize(lanes.len().max(edge.2 + 1), Vec::new());
        lanes[edge.2].push((first, last));
    }
    lanes.len()
}

/// Returns the picture's width and height.
fn draw(out: &mut String, snapshot: &Snapshot) -> [f64; 2] {
    let mut shapes: Vec<_> = snapshot.blocks.iter().map(|block| shape(snapshot, block)).collect();
    let places: HashMap<BlockId, usize> = snapshot.blocks.iter().map(|block| block.id).zip(0..).collect();
    let mut edges = Vec::new();
    for (from, block) in snapshot.blocks.iter().enumerate() {
        for to in block.successors.iter().map(|successor| places[successor]) {
            edges.push((from, to, 0));
            if to > from {
                shapes[to].layer = shapes[to].layer.max(shapes[from].layer + 1);
            }
        }
    }
    let (mut back, forward): (Vec<_>, Vec<_>) = edges.into_iter().partition(|edge| edge.1 <= edge.0);
    let (short, mut long): (Vec<_>, Vec<_>) =
        forward.into_iter().partition(|edge| shapes[edge.1].layer == shapes[edge.0].layer + 1);
    let margin = GAP + LANE * assign_lanes(&mut long, &shapes) as f64;
    let back_lanes = assign_lanes(&mut back, &shapes);

    // Each layer's width, top and bottom.
    let mut layers = vec![(-GAP, 0.0, 0.0_f64); shapes.iter().map(|shape| shape.layer + 1).max().unwrap_or(0)];
    for shape in &mut shapes {
        let layer = &mut layers[shape.layer];
        shape.left = layer.0 + GAP;
        (layer.0, layer.2) = (shape.left + shape.width, layer.2.max(shape.height));
    }
    let (widest, mut bottom) = (layers.iter().fold(0.0, |widest, layer| layer.0.max(widest)), 0.0);
    for layer in &mut layers {
        (layer.1, layer.2) = (bottom + GAP, bottom + GAP + layer.2);
        bottom = layer.2;
    }
    for shape in &mut shapes {
        (shape.left, shape.top) = (shape.left + margin + (widest - layers[shape.layer].0) / 2.0, layers[shape.layer].1);
    }

    let short = short.iter().map(|edge| (edge, "", None));
    let long = long.iter().map(|edge| (edge, "", Some(margin - LANE * (edge.2 + 2) as f64)));
    let back = back.iter().map(|edge| (edge, " back", Some(margin + widest + LANE * (edge.2 + 2) as f64)));
    for (&(from, to, lane), class, side) in short.chain(long).chain(back) {
        let (from, to) = (&shapes[from], &shapes[to]);
        let (start, end, floor) = (from.left + from.width / 2.0, to.left + to.width / 2.0, layers[from.layer].2);
        let (middle, clearance) = (floor + GAP / 2.0, 8.0 + 3.0 * (lane % 4) as f64);
        let route = match side {
            None => format!("V{floor:.0}C{start:.0} {middle:.0} {end:.0} {middle:.0} {end:.0} {:.0}", to.top - 6.0),
            Some(side) => format!("V{:.0}H{side:.0}V{:.0}H{end:.0}", floor + clearance, to.top - 4.0 - clearance),
        };
        _ = writeln!(
            out,
            r#"<path class="edge{class}" d="M{start:.0} {:.0}{route}V{:.0}"/>"#,
            from.top + from.height,
            to.top
        );
    }
    for (Shape { rows, left, top, width, height, .. }, block) in shapes.iter().zip(&snapshot.blocks) {
        let class = if block.is_header { "block header" } else { "block" };
        _ = writeln!(
            out,
            r#"<rect class="{class}" x="{left:.0}" y="{top:.0}" width="{width:.0}" height="{height:.0}" rx="4"/>"#
        );
        for ((class, text), row) in rows.iter().zip(1..) {
            let (x, y) = (left + PADDING, top + ROW * f64::from(row));
            _ = writeln!(out, r#"<text class="{class}" x="{x:.0}" y="{y:.0}">{}</text>"#, markup(text));
        }
    }
    [margin + widest + GAP + LANE * back_lanes as f64, bottom + GAP]
}
