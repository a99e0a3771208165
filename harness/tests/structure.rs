//! The shape of the harness's source: imports point one way, and the judge knows no broker.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    sync::LazyLock,
};

use syn::visit::{self, Visit};
use walkdir::WalkDir;

/// A folder may import only from the rows below its own.
const LAYERS: &[&[&str]] = &[
    &["workbench", "help"],
    &["run", "explore", "bench", "learn"],
    &["command"],
    &["report"],
    &["runner"],
    &["brokers", "downstreams"],
    &["rig"],
    &["judge", "messages"],
    &["scenario"],
    &["subject", "history"],
    &["input"],
    &["model", "sync"],
];

type Name = Vec<String>;

/// One source file, without its tests.
#[derive(Default)]
struct Module {
    text: String,
    imports: BTreeMap<String, Name>,
    /// Every path that its code or its private imports name.
    mentions: Vec<Name>,
}

impl Module {
    fn import(&mut self, prefix: &[String], tree: &syn::UseTree, is_private: bool) {
        let below = |ident: &syn::Ident| [prefix, &[ident.to_string()]].concat();
        let (alias, path) = match tree {
            syn::UseTree::Path(step) => return self.import(&below(&step.ident), &step.tree, is_private),
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|one| self.import(prefix, one, is_private));
            }
            syn::UseTree::Glob(_) => ("*".to_owned(), prefix.to_vec()),
            syn::UseTree::Name(name) if name.ident == "self" => (prefix[prefix.len() - 1].clone(), prefix.to_vec()),
            syn::UseTree::Name(name) => (name.ident.to_string(), below(&name.ident)),
            syn::UseTree::Rename(renamed) => (renamed.rename.to_string(), below(&renamed.ident)),
        };
        self.mentions.extend(is_private.then(|| path.clone()));
        self.imports.insert(alias, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(&[], &item.tree, matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments: Name = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        self.mentions.extend((segments.len() > 1).then_some(segments));
        visit::visit_path(self, path);
    }
}

static MODULES: LazyLock<BTreeMap<Name, Module>> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let modules = files.filter(|file| file.extension().is_some_and(|ending| ending == "rs")).filter_map(|file| {
        let parts = file.strip_prefix(&root).unwrap().with_extension("");
        let parts = parts.iter().map(|part| part.to_str().unwrap().to_owned());
        let name: Name = parts.filter(|part| part != "mod" && part != "lib").collect();
        let mut module = Module { text: fs::read_to_string(&file).unwrap(), ..Module::default() };
        module.visit_file(&syn::parse_file(&module.text).unwrap());
        (!name.contains(&"tests".to_owned())).then_some((name, module))
    });
    modules.collect()
});

/// The module that defines what `path` names in module `from`. What is not the harness's own gives `from`.
fn home(from: &[String], path: &[String]) -> Name {
    let Some((first, rest)) = path.split_first() else { return from.to_vec() };
    let child = [from, &path[..1]].concat();
    match (first.as_str(), MODULES[from].imports.get(first)) {
        ("crate", _) => home(&[], rest),
        ("super", _) => home(&from[..from.len() - 1], rest),
        ("self", _) => home(from, rest),
        _ if MODULES.contains_key(&child) => home(&child, rest),
        (_, Some(import)) if import[0] != *first => home(from, &[import, rest].concat()),
        _ => from.to_vec(),
    }
}

fn dependencies(name: &Name) -> BTreeSet<Name> {
    MODULES[name].mentions.iter().map(|path| home(name, path)).filter(|other| other != name).collect()
}

#[test]
fn imports_point_down_the_layers() {
    let layer = |name: &Name| LAYERS.iter().position(|row| row.contains(&name[0].as_str())).expect("a listed folder");
    let mut upward = BTreeSet::new();
    for name in MODULES.keys().filter(|name| !name.is_empty()) {
        let others = dependencies(name).into_iter().filter(|other| other[0] != name[0] && layer(other) <= layer(name));
        upward.extend(others.map(|other| format!("{} -> {}", name.join("/"), other.join("/"))));
    }
    assert_eq!(upward, BTreeSet::new());
}

#[test]
fn no_file_imports_itself_through_others() {
    let mut left: BTreeMap<_, _> = MODULES.keys().map(|name| (name, dependencies(name))).collect();
    assert!(left.values().map(BTreeSet::len).sum::<usize>() > left.len(), "the imports were not understood");
    let is_outside = |name: &Name, left: &BTreeMap<&Name, BTreeSet<Name>>| {
        left[name].iter().all(|other| !left.contains_key(other)) || left.values().all(|uses| !uses.contains(name))
    };
    while let Some(&name) = left.keys().find(|name| is_outside(name, &left)) {
        left.remove(name);
    }
    assert_eq!(left.keys().map(|name| name.join("/")).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_judge_names_no_broker() {
    let judge = MODULES.iter().filter(|(name, _)| name.first().is_some_and(|folder| folder == "judge"));
    let texts: Vec<_> = judge.map(|(name, module)| (name, module.text.to_lowercase())).collect();
    assert!(!texts.is_empty());
    for (name, text) in texts {
        assert!(!["kafka", "nats", "jetstream"].iter().any(|broker| text.contains(broker)), "{}", name.join("/"));
    }
}
