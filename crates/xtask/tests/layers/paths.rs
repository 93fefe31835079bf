//! Finds the paths by which a Rust file names other modules of its crate.

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{ItemMacro, ItemMod, ItemUse, UseTree};

/// The segments of a path from the crate root.
pub type ModulePath = Vec<String>;

#[derive(Default)]
pub struct FilePaths {
    /// Each path that starts with `crate`, `super` or `self`.
    pub paths: Vec<ModulePath>,
    /// The names that the file adds to the crate root by `use` or `#[macro_export]`, each with its path's first segment.
    pub root_names: Vec<(String, String)>,
    /// The module that is being visited.
    module: ModulePath,
}

/// `module` is the one that `text` defines.
pub fn find_paths(text: &str, module: ModulePath) -> syn::Result<FilePaths> {
    let mut found = FilePaths { module, ..FilePaths::default() };
    found.visit_file(&syn::parse_file(text)?);
    Ok(found)
}

/// Each path of a `use` tree, with the name that it binds.
fn flatten_tree(tree: &UseTree, prefix: &[String]) -> Vec<(Vec<String>, String)> {
    let extend = |segment: &dyn ToString| [prefix, &[segment.to_string()]].concat();
    match tree {
        UseTree::Path(path) => flatten_tree(&path.tree, &extend(&path.ident)),
        UseTree::Name(name) => vec![(extend(&name.ident), name.ident.to_string())],
        UseTree::Rename(rename) => vec![(extend(&rename.ident), rename.rename.to_string())],
        UseTree::Glob(_) => vec![(extend(&"*"), "*".into())],
        UseTree::Group(group) => group.items.iter().flat_map(|item| flatten_tree(item, prefix)).collect(),
    }
}

impl FilePaths {
    /// Records a path as it is written, if it is relative to the crate or to the module.
    fn add_path(&mut self, segments: &[String]) {
        if segments.first().is_some_and(|first| matches!(&**first, "crate" | "super" | "self")) {
            let mut path = self.module.clone();
            for segment in segments {
                match &**segment {
                    "crate" => path.clear(),
                    "super" => _ = path.pop(),
                    "self" => {}
                    _ => path.push(segment.clone()),
                }
            }
            self.paths.push(path);
        }
    }

    /// A macro's input has no grammar, so this takes each run of identifiers and `::` for a path.
    fn scan_tokens(&mut self, tokens: TokenStream) {
        let (mut segments, mut colon_count) = (Vec::new(), 0);
        for token in tokens {
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') {
                colon_count += 1;
                continue;
            }
            let continues = std::mem::take(&mut colon_count) == 2;
            match token {
                TokenTree::Ident(name) if continues => segments.push(name.to_string()),
                TokenTree::Group(_) if continues && let Ok(tree) = syn::parse2(token.clone().into()) => {
                    flatten_tree(&tree, &std::mem::take(&mut segments))
                        .iter()
                        .for_each(|(path, _)| self.add_path(path));
                }
                token => {
                    self.end_run(std::mem::take(&mut segments));
                    match token {
                        TokenTree::Ident(name) => segments.push(name.to_string()),
                        TokenTree::Group(group) => self.scan_tokens(group.stream()),
                        _ => {}
                    }
                }
            }
        }
        self.end_run(segments);
    }

    /// A single keyword is a visibility or a receiver, and no path.
    fn end_run(&mut self, segments: Vec<String>) {
        if segments.len() > 1 {
            self.add_path(&segments);
        }
    }
}

impl Visit<'_> for FilePaths {
    fn visit_item_mod(&mut self, item: &ItemMod) {
        self.module.push(item.ident.to_string());
        visit::visit_item_mod(self, item);
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        for (path, name) in flatten_tree(&item.tree, &[]) {
            self.add_path(&path);
            if self.module.is_empty() && name != "*" {
                let first = path.into_iter().find(|segment| segment != "crate" && segment != "self");
                self.root_names.extend(first.map(|first| (name, first)));
            }
        }
    }

    fn visit_item_macro(&mut self, item: &ItemMacro) {
        if let (Some(name), Some(directory)) = (&item.ident, self.module.first())
            && item.attrs.iter().any(|attribute| attribute.path().is_ident("macro_export"))
        {
            self.root_names.push((name.to_string(), directory.clone()));
        }
        visit::visit_item_macro(self, item);
    }

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        self.visit_path(&invocation.path);
        self.scan_tokens(invocation.tokens.clone());
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.end_run(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}
