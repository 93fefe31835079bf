//! The parser of the text form: its defaults, the forms that few methods have, and its errors.

use sunda_ir::{ParseError, StructuredGraph};
use sunda_meta::EmptyHost;

fn parse_and_print(text: &str, is_exact: bool) -> Result<String, ParseError> {
    let host = EmptyHost::new("(I)I").unwrap();
    let graph = StructuredGraph::parse(&host, EmptyHost::METHOD, text, &())?;
    Ok(if is_exact { format!("{graph:#}") } else { graph.to_string() })
}

#[test]
fn the_short_form_parses_to_a_graph_that_prints_the_same() {
    let text = "\
b0: depth 0, frequency 1.000
  v1 = Parameter 0 : int
  LoopEntry  ; @2[v1, 0]
  Jump b1
b1: from [b0, b3], loop header, depth 1, frequency 2.000
  v7 = Phi(0, v9) : int 0..
  Poll  ; @2[v1, v7]
  v8 = Less(v7, v1) : int 0..1
  Branch(v8) b3 b2
b3: from [b1], depth 1, frequency 1.000
  v9 = Add(v7, 1) : int
  Jump b1
b2: from [b1], depth 0, frequency 1.000
  v10 = Div(v7, 3) : int 0..715827882
  Return(v10)
";
    assert_eq!(parse_and_print(text, false).unwrap(), text);
}

#[test]
fn each_detail_of_the_exact_form_is_kept() {
    let lines = [
        "v2 = Lookup of 3 [4, -5, 6](v1) : int -5..6",
        "v2 = And(v1, -8) : int ..2147483640 must 0x0 may 0xfffffffffffffff8 at @7",
        "v2 = Guard Fault(NullPointer) for @3 not(1)  ; @4 during[] method#2@9[v1, _, -0.0, NaNf#2143289345, -inf, 1e300, inff, 5L]",
        "v2 = Raw Fence { full: true } void ordered",
        "v2 = Raw Store { fenced: false } char within byte[](null, 16L, v1)",
        "v2 = VectorStore short[-2] scale 1(0L, 0L, v1)",
        "v2 = VectorShiftUnsignedRight long each(v1, v1) : 256 bits",
        "v2 = VectorPack byte from short unsigned(v1, v1) : 128 bits",
        "v2 = VectorHalves 1 2 int(v1, v1) : 256 bits",
        "v2 = VectorSqrt float(v1) : 128 bits",
        "v2 = FrameSlot +24 : double",
    ];
    for line in lines {
        let text = format!("b0:\n v1 = Parameter 0 : int\n {line}\n Poll ; @0[v2]\n Return(v1)");
        let printed = parse_and_print(&text, true).unwrap_or_else(|error| panic!("{line}: {error}"));
        assert!(printed.lines().any(|printed| printed.trim() == line), "{line} is not in\n{printed}");
    }
}

#[test]
fn errors_name_their_line_and_cause() {
    let cases = [
        ("Return", "line 1: expected a block, found `Return`"),
        ("b0:\n Retrun", "line 2: Retrun is no operation"),
        ("b0:\n Return(4294967296)", "line 2: expected a value, found `4294967296)`"),
        ("b0:\n Poll", "line 2: expected `;`, found the end"),
        ("b0:\n New Missing ; @0[]", "line 2: expected a known class, found `Missing ; @0[]`"),
        ("b0:\n v1 = Parameter 0 : int\n v1 = Add(v1, 1)", "line 3: v1 is defined twice"),
        ("b0:\n Return(v5)", "the graph is malformed: v7 uses v5, which is deleted"),
        ("b0:\n Jump b1", "the graph is malformed: b1 does not know of b0"),
        ("b0:\n Jump b1\nb1: from [b1]\n Return", "the graph is malformed: b1 is reached from [b0], not from [b1]"),
        ("", "the graph is malformed: there is no block b0"),
    ];
    for (text, expected) in cases {
        assert_eq!(parse_and_print(text, false).unwrap_err().to_string(), expected);
    }
}
