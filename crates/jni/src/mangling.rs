//! The symbols by which a native method is found (JNI specification, "Resolving Native Method Names").

/// `None` if an escape could be mistaken for another: a digit from 0 to 3 must not follow an unescaped `_`.
fn mangle(text: &str) -> Option<String> {
    let (mut mangled, mut follows_separator) = (String::new(), true);
    for unit in text.encode_utf16() {
        match char::from_u32(unit.into()).unwrap_or_default() {
            '0'..='3' if follows_separator => return None,
            letter if letter.is_ascii_alphanumeric() => mangled.push(letter),
            '/' => mangled.push('_'),
            '_' => mangled.push_str("_1"),
            ';' => mangled.push_str("_2"),
            '[' => mangled.push_str("_3"),
            _ => mangled.push_str(&format!("_0{unit:04x}")),
        }
        follows_separator = unit == u16::from(b'/');
    }
    Some(mangled)
}

/// The short name and then the long name of a method, as far as they exist. `class` has slashes.
pub fn list_symbol_names(class: &str, name: &str, descriptor: &str) -> Vec<String> {
    let short = mangle(class).zip(mangle(name)).map(|(class, name)| format!("Java_{class}_{name}"));
    let parameters = descriptor.strip_prefix('(').and_then(|rest| mangle(rest.rsplit_once(')')?.0));
    let long = short.as_ref().zip(parameters).map(|(short, parameters)| format!("{short}__{parameters}"));
    short.into_iter().chain(long).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_character_is_escaped() {
        assert_eq!(
            list_symbol_names("a_b/C$é", "f𝄞", "([ILjava/lang/String;)V"),
            ["", "___3ILjava_lang_String_2"].map(|end| format!("Java_a_1b_C_00024_000e9_f_0d834_0dd1e{end}"))
        );
    }

    #[test]
    fn an_ambiguous_name_has_no_symbol() {
        assert!(list_symbol_names("a/1b", "f", "()V").is_empty());
        assert!(list_symbol_names("A", "2f", "()V").is_empty());
        assert_eq!(list_symbol_names("A", "f", "(La/3b;)V"), ["Java_A_f"]);
    }
}
