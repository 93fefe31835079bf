//! The main section of a jar's `META-INF/MANIFEST.MF`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// A manifest's main attributes. A jar without a manifest has none.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    attributes: Vec<(String, String)>,
}

impl Manifest {
    /// Lines that are not attributes are passed over.
    pub fn parse(mut rest: &[u8]) -> Manifest {
        // Lines are joined as bytes, since one may be wrapped in the middle of a character.
        let mut lines: Vec<Vec<u8>> = Vec::new();
        while let Some(length @ 1..) = rest.iter().position(|byte| matches!(byte, b'\r' | b'\n')) {
            match (&rest[..length], lines.last_mut()) {
                ([b' ', continuation @ ..], Some(last)) => last.extend(continuation),
                (line, _) => lines.push(line.to_vec()),
            }
            rest = rest[length..].strip_prefix(b"\r\n").unwrap_or(&rest[length + 1..]);
        }
        let attribute = |line: &Vec<u8>| {
            String::from_utf8_lossy(line).split_once(": ").map(|(name, value)| (name.to_owned(), value.to_owned()))
        };
        Manifest { attributes: lines.iter().filter_map(attribute).collect() }
    }

    /// Names are compared without regard to case, and the last of several counts.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().rfind(|(each, _)| each.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The class that `-jar` runs, as it is written: usually with dots.
    pub fn main_class(&self) -> Option<&str> {
        self.get("Main-Class").map(str::trim)
    }

    pub fn is_multi_release(&self) -> bool {
        self.get("Multi-Release").is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// The local files that `Class-Path` names, for a jar in `folder`. Those that are meant as folders end in a slash.
    pub fn class_path(&self, folder: &Path) -> Vec<PathBuf> {
        self.resolve_urls("Class-Path", folder)
    }

    /// The local files that the URLs in `attribute` name, relative to `directory`.
    pub fn resolve_urls(&self, attribute: &str, directory: &Path) -> Vec<PathBuf> {
        let urls = self.get(attribute).unwrap_or_default().split_ascii_whitespace();
        urls.filter_map(local_path).map(|path| directory.join(path)).collect()
    }
}

/// Whether any section of the manifest `text` has the attribute `name`, in any case.
pub(crate) fn has_attribute(text: &[u8], name: &str) -> bool {
    text.split(|byte| matches!(byte, b'\r' | b'\n'))
        .any(|line| line.get(name.len()) == Some(&b':') && line[..name.len()].eq_ignore_ascii_case(name.as_bytes()))
}

/// The path of a relative or `file:` URL.
fn local_path(url: &str) -> Option<OsString> {
    let path = match url.split_once(':') {
        Some((scheme, path)) if scheme.eq_ignore_ascii_case("file") => path,
        Some((scheme, _)) if !scheme.contains('/') => return None,
        _ => url,
    };
    let path = match path.strip_prefix("//") {
        Some(rest) => Some(rest.strip_prefix("localhost").unwrap_or(rest)).filter(|path| path.starts_with('/'))?,
        None => path,
    };
    let mut pieces = path.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    Some(OsString::from_vec(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_main_section_is_read_and_its_lines_are_joined() {
        let manifest = Manifest::parse(b"main-class: demo.Gr\xc3\r\n \xbc\n n \rA: 1\nA: 2\n\nName: x\nB: 3\n");
        assert_eq!(manifest.main_class(), Some("demo.Gr\u{fc}n"));
        assert_eq!((manifest.get("a"), manifest.get("B")), (Some("2"), None));
    }

    #[test]
    fn the_class_path_holds_urls_of_local_files() {
        let manifest = Manifest::parse(b"Class-Path: a%20b.jar  up/ file:///c.jar other://d/e.jar /f.jar bad%2\n");
        let expected = ["/lib/a b.jar", "/lib/up/", "/c.jar", "/f.jar"];
        assert_eq!(manifest.class_path(Path::new("/lib")), expected.map(PathBuf::from));
    }
}
