//! `rare.ld` selects cold code by mangled module paths, so a rename would silently move that code among the hot text.

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, SymbolKind};

/// The mangled names of the functions in the `sunda` binary.
fn read_function_names() -> Vec<String> {
    let bytes = std::fs::read(env!("CARGO_BIN_EXE_sunda")).unwrap();
    let file = ElfFile64::<Endianness>::parse(&*bytes).unwrap();
    let functions = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition());
    functions.map(|symbol| symbol.name().unwrap().to_owned()).collect()
}

/// The `TEXT` of each pattern `.text.*TEXT*` in a linker script that no function's name contains.
fn find_dead_patterns<'a>(script: &'a str, names: &[String]) -> Vec<&'a str> {
    let patterns: Vec<_> =
        script.split(['(', ')', ' ', '\n']).filter_map(|word| word.strip_prefix(".text.*")).collect();
    assert!(!patterns.is_empty(), "the script has no pattern of the form .text.*TEXT*");
    let texts = patterns.into_iter().map(|pattern| pattern.strip_suffix('*').expect("a pattern ends with *"));
    texts.filter(|text| !names.iter().any(|name| name.contains(text))).collect()
}

#[test]
fn each_pattern_matches_a_function() {
    let names = read_function_names();
    let dead = find_dead_patterns(include_str!("../rare.ld"), &names);
    assert!(dead.is_empty(), "these patterns of crates/cli/rare.ld match no function: {dead:?}");
    // The second pattern has the legacy mangling.
    assert_eq!(find_dead_patterns("*(.text.*sunda_ir4text* .text.*sunda_ir..text*)", &names), ["sunda_ir..text"]);
}

#[test]
fn the_parser_of_the_text_form_is_not_linked() {
    let names = read_function_names();
    assert!(names.iter().any(|name| name.contains("sunda_ir4text6labels")), "the printer has moved: update this test");
    assert_eq!(names.iter().find(|name| name.contains("sunda_ir4text6parser")), None);
}
