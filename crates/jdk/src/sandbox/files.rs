//! The checks of the permissions that concern files.

use std::path::{self, Component, Path, PathBuf};
use std::slice::Iter;
use std::sync::Arc;

use sunda_classpath::Entry;
use sunda_meta::Kind;
use sunda_runtime::{Binding, Env, Method, Result, Value};

use super::refusal;
use super::writing::{Change, allows_change, find_descriptor_path, has_removable_link};
use crate::ClassLibrary;
use crate::support::objects::Objects;
use crate::support::table::{Permission, next};

const RANDOM_DEVICES: [&str; 2] = ["/dev/random", "/dev/urandom"];

pub(super) fn guard_native(env: &Env, method: &Method, permission: Permission, binding: Binding) -> Binding {
    if env.library().config.confinement.readable.is_none() {
        return binding;
    }
    let Binding::Native(native) = binding else { unreachable!("a native that may block has no fast path") };
    let (name, receivers, result) =
        (Arc::clone(&method.name), usize::from(!method.is_static()), method.signature.result);
    Binding::Closure(Arc::new(move |env, arguments| {
        let parameters = &mut arguments[receivers..].iter();
        let deny_all = || refusal(format_args!("full access to files, which {} needs", name.trim_end_matches('0')));
        match permission {
            Permission::ReadPath => check_reading(env, &take_path(env, parameters)?)?,
            Permission::OpenPath(write_flags) => {
                let path = take_path(env, parameters)?;
                match next::<i32>(env, parameters)? & write_flags {
                    0 => check_reading(env, &path)?,
                    _ => check_change(env, &path, Change::Write)?,
                }
            }
            Permission::WritePath => check_change(env, &take_path(env, parameters)?, Change::Write)?,
            Permission::RemovePath => check_change(env, &take_path(env, parameters)?, Change::Remove)?,
            Permission::RenamePath => {
                check_change(env, &take_path(env, parameters)?, Change::Move)?;
                check_change(env, &take_path(env, parameters)?, Change::Remove)?;
            }
            Permission::WriteDescriptor => {
                let descriptor = next(env, parameters)?;
                let path = env.blocking(|| find_descriptor_path(descriptor)).ok_or_else(deny_all)?;
                check_change(env, &path, Change::Write)?;
            }
            Permission::QueryPath if is_readable(env, &take_path(env, parameters)?) => {}
            Permission::QueryPath => {
                return Ok(match result {
                    Kind::Reference if name.starts_with("canonicalize") => arguments[receivers],
                    Kind::Reference => Value::Reference(None),
                    Kind::Long => Value::Long(0),
                    _ => Value::Int(0),
                });
            }
            _ => return Err(deny_all()),
        }
        native(env, arguments)
    }))
}

/// A native gets a path as a `String`, a `File` or the address of a C string. The descriptor of a directory may precede it.
fn take_path(env: &Env, parameters: &mut Iter<'_, Value>) -> Result<PathBuf> {
    match parameters.as_slice().first() {
        Some(Value::Long(_)) => next(env, parameters).map(crate::io::unix::path_at),
        Some(Value::Int(_)) => {
            let (descriptor, path) = (next(env, parameters)?, take_path(env, parameters)?);
            if descriptor == libc::AT_FDCWD || path.is_absolute() {
                return Ok(path);
            }
            // Another thread could move the directory after the check, and so change what `..` means.
            let directory = env.blocking(|| find_descriptor_path(descriptor)).filter(|_| !has_parent_component(&path));
            let deny = || refusal(format_args!("access to {} relative to an open directory", path.display()));
            directory.map(|directory| directory.join(&path)).ok_or_else(deny)
        }
        _ => next(env, parameters),
    }
}

fn has_parent_component(path: &Path) -> bool {
    path.components().any(|component| component == Component::ParentDir)
}

fn check_change(env: &Env, path: &Path, change: Change) -> Result<()> {
    let roots = &env.library().config.confinement.writable;
    let is_allowed = env.blocking(|| allows_change(roots, path, change));
    let action = if change == Change::Move { "moving" } else { "writing" };
    is_allowed.ok_or_else(|| refusal(format_args!("{action} {}", path.display())))
}

fn check_reading(env: &Env, path: &Path) -> Result<()> {
    is_readable(env, path).ok_or_else(|| refusal(format_args!("reading {}", path.display())))
}

fn is_readable(env: &Env, path: &Path) -> bool {
    let library = env.library();
    env.blocking(|| is_granted(library, path))
}

/// Links below a root are the host's own, and are followed: a JDK's `conf` is often one. But `..` after a link could
/// lead anywhere, so such a path counts only by where it really ends.
fn is_granted(library: &ClassLibrary, path: &Path) -> bool {
    let confinement = &library.config.confinement;
    let Ok(path) = path::absolute(path) else { return false };
    if has_parent_component(&path) && has_removable_link(&confinement.writable, &path) {
        return false;
    }
    let forms: Vec<_> = path.canonicalize().into_iter().chain((!has_parent_component(&path)).then_some(path)).collect();
    let covers = |root: &Path| {
        let mut roots = path::absolute(root).into_iter().chain(root.canonicalize());
        roots.any(|root| forms.iter().any(|form| form.starts_with(&root)))
    };
    // A manifest is the program's own word, so of what it names only the jars count.
    let jars = library.class_path().entries().filter(|entry| matches!(entry, Entry::Jar(_))).map(Entry::path);
    let granted =
        confinement.readable.iter().flatten().chain(&confinement.writable).chain(library.class_path().paths());
    let fixed = library.jdk().map(|jdk| jdk.home()).into_iter().chain(RANDOM_DEVICES.map(Path::new));
    fixed.chain(granted.map(PathBuf::as_path)).chain(jars).any(covers)
}
