//! What the redefinition of a class must leave as it is. The rules and their order are HotSpot's.

use rustc_hash::FxHashMap;
use sunda_classfile::ClassFile;

/// The first difference that forbids a redefinition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaChange {
    Supertypes,
    /// `NestHost`, `NestMembers`, `Record` or `PermittedSubclasses`.
    ClassAttribute,
    ClassModifiers,
    Fields,
    MethodModifiers,
    MethodAdded,
    MethodDeleted,
}

/// Checks that `new` has the schema of `old`, and puts its methods in the order of those of `old`.
pub(super) fn match_schema(old: &ClassFile, new: &mut ClassFile) -> Result<(), SchemaChange> {
    let require = |is_equal: bool, change| if is_equal { Ok(()) } else { Err(change) };
    let has_same_supertypes = old.super_name() == new.super_name() && old.interface_names().eq(new.interface_names());
    require(has_same_supertypes, SchemaChange::Supertypes)?;
    require(have_same_attributes(old, new), SchemaChange::ClassAttribute)?;
    require(old.flags == new.flags, SchemaChange::ClassModifiers)?;
    let [old_fields, new_fields] =
        [old, new].map(|file| file.fields.iter().map(|it| (it.flags, it.name(&file.pool), it.descriptor(&file.pool))));
    require(old_fields.eq(new_fields), SchemaChange::Fields)?;

    let keys = old.methods.iter().map(|method| (method.name(&old.pool), method.descriptor(&old.pool)));
    let old_indices: FxHashMap<_, _> = keys.zip(0..).collect();
    let pool = &new.pool;
    let find_old_index =
        |method: &sunda_classfile::Method| old_indices.get(&(method.name(pool), method.descriptor(pool))).copied();
    for method in &new.methods {
        let index: usize = find_old_index(method).ok_or(SchemaChange::MethodAdded)?;
        require(old.methods[index].flags == method.flags, SchemaChange::MethodModifiers)?;
    }
    // The format check has excluded duplicates.
    require(old.methods.len() == new.methods.len(), SchemaChange::MethodDeleted)?;
    new.methods.sort_by_cached_key(find_old_index);
    Ok(())
}

fn have_same_attributes(old: &ClassFile, new: &ClassFile) -> bool {
    let [old, new] = [old, new].map(|file| {
        let lists = [file.nest_members().ok(), file.permitted_subclasses().ok().flatten()];
        let sorted_lists = lists.map(|names| {
            let mut names = names.unwrap_or_default();
            names.sort_unstable();
            names
        });
        let components = file.record_components().ok().flatten();
        let components = components.map(|all| all.iter().map(|it| (it.name, it.descriptor)).collect::<Vec<_>>());
        (file.nest_host().ok(), sorted_lists, components)
    });
    old == new
}
