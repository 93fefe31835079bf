//! The default time zone: its name in the time zone database, or else its current offset.

use std::fs;
use std::path::{Component, Path, PathBuf};

use sunda_runtime::Env;

use crate::support::config::variable;
use crate::support::objects::Objects;

natives! {
    "java/util/TimeZone" {
        Free "getSystemTimeZoneID" (env) => env.optional_string(find_zone_id(env))?;
        // The library calls this if it does not know the name, as for a POSIX rule such as `JST-9`.
        Free "getSystemGMTOffsetID" (env) => env.new_string(&format_offset_id(get_utc_offset_seconds(env)))?;
    }
}

fn find_zone_id(env: &Env) -> Option<String> {
    let find_system_zone = || identify_zone_file(Path::new("/etc/localtime"), Path::new("/usr/share/zoneinfo"));
    let id = variable(env, "TZ").or_else(find_system_zone)?;
    let id = id.strip_prefix(':').unwrap_or(&id);
    Some(id.strip_prefix("posix/").unwrap_or(id).to_owned())
}

/// Returns the name of the zone in `file`, which is a link into a zone database or a copy of a file in `database`.
fn identify_zone_file(file: &Path, database: &Path) -> Option<String> {
    let get_name = |path: PathBuf| Some(normalize(&path).to_str()?.split_once("zoneinfo/")?.1.to_owned());
    fs::read_link(file).ok().and_then(get_name).or_else(|| {
        let contents = fs::read(file).ok()?;
        // UTC has many other names.
        let mut roots = [database.join("UTC"), database.join("GMT"), database.to_owned()].into_iter();
        roots.find_map(|root| find_identical_file(root, &contents)).and_then(get_name)
    })
}

/// Removes `.`, `..` and repeated slashes from `path`, without following links.
fn normalize(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = normalized.pop(),
            _ => normalized.push(component),
        }
    }
    normalized
}

/// Returns the first file at or below `path` that holds `contents`, in directory order as the JDK does.
fn find_identical_file(path: PathBuf, contents: &[u8]) -> Option<PathBuf> {
    let metadata = path.metadata().ok()?;
    if !metadata.is_dir() {
        let is_identical = metadata.len() == contents.len() as u64 && fs::read(&path).ok()? == contents;
        return is_identical.then_some(path);
    }
    let is_zone_name = |name: &str| !name.starts_with('.') && !matches!(name, "ROC" | "posixrules" | "localtime");
    let mut entries =
        path.read_dir().ok()?.flatten().filter(|entry| entry.file_name().to_str().is_some_and(is_zone_name));
    entries.find_map(|entry| find_identical_file(entry.path(), contents))
}

fn get_utc_offset_seconds(env: &Env) -> i64 {
    // The C library would read a variable that the host hides.
    if env.library().config.confinement.hides_environment && std::env::var_os("TZ").is_some() {
        return 0;
    }
    // SAFETY: zeros are a valid `tm`, and both pointers are to locals. A failure leaves the offset zero.
    unsafe {
        let (now, mut local_time) = (libc::time(std::ptr::null_mut()), std::mem::zeroed::<libc::tm>());
        libc::localtime_r(&now, &mut local_time);
        local_time.tm_gmtoff
    }
}

fn format_offset_id(offset_seconds: i64) -> String {
    let (sign, minutes) = (if offset_seconds < 0 { '-' } else { '+' }, offset_seconds.abs() / 60);
    if minutes == 0 { "GMT".into() } else { format!("GMT{sign}{:02}:{:02}", minutes / 60, minutes % 60) }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_zone_file_is_identified_by_its_link_or_its_contents() {
        let directory = tempfile::tempdir().unwrap();
        let (root, database) = (directory.path(), directory.path().join("zoneinfo"));
        fs::create_dir_all(database.join("Asia")).unwrap();
        for (name, contents) in
            [("Asia/Tokyo", "+9"), ("posixrules", "+9"), ("Asia/Dubai", "+4"), ("Zulu", "0"), ("UTC", "0")]
        {
            fs::write(database.join(name), contents).unwrap();
        }
        for (name, contents) in [("tokyo", "+9"), ("utc", "0"), ("unknown", "+1")] {
            fs::write(root.join(name), contents).unwrap();
        }
        symlink("./zoneinfo//Europe/../Asia/./Dubai", root.join("link")).unwrap();
        symlink("tokyo", root.join("link_to_copy")).unwrap();
        let names = ["tokyo", "utc", "link", "link_to_copy", "unknown", "missing"];
        let ids = names.map(|name| identify_zone_file(&root.join(name), &database).unwrap_or_default());
        assert_eq!(ids, ["Asia/Tokyo", "UTC", "Asia/Dubai", "Asia/Tokyo", "", ""]);
    }
}
