//! Splits text that holds options into words, by `java`'s two rules: for `@argfiles`, and for environment variables.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStringExt;

use crate::process::failure::{Failure, Result};

pub fn read_file(path: &OsStr) -> Result<Vec<u8>> {
    fs::read(path).map_err(|cause| Failure::Launch(format!("could not open `{}': {cause}", path.display())))
}

pub fn read_argument_file(path: &OsStr) -> Result<Vec<OsString>> {
    let contents = read_file(path)?;
    // Editors on Windows may begin a file with a byte order mark.
    Ok(split_argument_file(contents.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&contents)))
}

/// The words of an argument file, by `java`'s rules: `#` begins a comment, either kind of quote groups until the end of
/// the line, and only in quotes does a backslash escape, or join lines.
fn split_argument_file(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\n' | b'\r', _) | (b' ' | b'\t' | b'\x0c', None) => {
                quote = None;
                words.extend(word.take());
            }
            (b'#', None) => while bytes.next_if(|&next| next != b'\n').is_some() {},
            (b'"' | b'\'', None) => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (_, Some(open)) if byte == open => quote = None,
            (b'\\', Some(_)) => match bytes.next() {
                Some(b'\n' | b'\r') => while bytes.next_if(u8::is_ascii_whitespace).is_some() {},
                escaped => word.get_or_insert_default().extend(escaped.map(|escaped| match escaped {
                    b'n' => b'\n',
                    b'r' => b'\r',
                    b't' => b'\t',
                    b'f' => b'\x0c',
                    other => other,
                })),
            },
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// Splits `text` at white space outside quotes. There are no escapes. `source` names the text in an error.
pub fn split_quoted(text: &[u8], source: &str) -> Result<Vec<OsString>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    for &byte in text {
        match (byte, quote) {
            (b' ' | b'\t'..=b'\r', None) => words.extend(word.take()),
            (b'"' | b'\'', None) => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (_, Some(open)) if byte == open => quote = None,
            _ => word.get_or_insert_default().push(byte),
        }
    }
    if quote.is_some() {
        return Err(Failure::Launch(format!("Unmatched quote in {source}")));
    }
    Ok(words.into_iter().chain(word).map(OsString::from_vec).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn argument_files_follow_javas_rules() {
        let text = b"-cp a\\b # note\n\"two words\" c\" \"d '' \"tab\\t\\\n   joined\" 'open\nlast";
        assert_eq!(split_argument_file(text), ["-cp", "a\\b", "two words", "c d", "", "tab\tjoined", "open", "last"]);
    }

    #[test]
    fn variables_have_quotes_but_no_escapes_or_comments() {
        assert_eq!(split_quoted(b" a'b \"c'\n#d \"e\\\" ", "X").unwrap(), ["ab \"c", "#d", "e\\"]);
        assert!(split_quoted(b"a 'b", "X").is_err());
    }
}
