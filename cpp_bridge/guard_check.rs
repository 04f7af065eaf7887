//! Part of the build script. It refuses a function that C++ calls unless its body is one call of `guard`, since a panic
//! that reached C++ would abort the process.

use std::path::Path;
use std::{fs, io};

use syn::{Block, Expr, ForeignItem, ImplItem, Item, Signature, Stmt, Type};

#[derive(Default)]
struct Functions {
    /// Each function that C++ calls. A method has the types of its block, of which it belongs to one.
    called: Vec<(Vec<String>, String)>,
    defined: Vec<Definition>,
}

struct Definition {
    owner: Option<String>,
    name: String,
    is_guarded: bool,
}

pub fn check(folder: &Path) -> io::Result<()> {
    let mut functions = Functions::default();
    functions.read(folder)?;
    for (owners, name) in &functions.called {
        let is_it = |body: &&Definition| {
            body.name == *name && body.owner.as_ref().map_or(owners.is_empty(), |owner| owners.contains(owner))
        };
        let mut bodies = functions.defined.iter().filter(is_it).peekable();
        if bodies.peek().is_none() || !bodies.all(|body| body.is_guarded) {
            return Err(io::Error::other(format!("C++ calls `{name}`, so its body must be one call of `guard`")));
        }
    }
    Ok(())
}

impl Functions {
    fn read(&mut self, path: &Path) -> io::Result<()> {
        if path.is_dir() {
            return fs::read_dir(path)?.try_for_each(|entry| self.read(&entry?.path()));
        }
        // The compiler reports a syntax error better than this could.
        syn::parse_file(&fs::read_to_string(path)?).iter().flat_map(|file| &file.items).for_each(|item| self.add(item));
        Ok(())
    }

    fn define(&mut self, owner: Option<String>, signature: &Signature, body: &Block) {
        self.defined.push(Definition { owner, name: signature.ident.to_string(), is_guarded: is_guarded(body) });
    }

    fn add(&mut self, item: &Item) {
        match item {
            Item::Mod(module) => module.content.iter().flat_map(|(_, items)| items).for_each(|item| self.add(item)),
            Item::Fn(function) => self.define(None, &function.sig, &function.block),
            Item::Impl(block) if block.trait_.is_none() => {
                let Type::Path(owner) = &*block.self_ty else { return };
                let owner = owner.path.segments.last().map(|segment| segment.ident.to_string());
                for item in &block.items {
                    if let ImplItem::Fn(method) = item {
                        self.define(owner.clone(), &method.sig, &method.block);
                    }
                }
            }
            Item::ForeignMod(block) if block.abi.name.as_ref().is_some_and(|abi| abi.value() == "Rust") => {
                let mut owners = Vec::new();
                for item in &block.items {
                    match item {
                        ForeignItem::Type(declared) => owners.push(declared.ident.to_string()),
                        ForeignItem::Fn(function) => {
                            let is_method = function.sig.receiver().is_some();
                            let owners = owners.iter().filter(|_| is_method).cloned().collect();
                            self.called.push((owners, function.sig.ident.to_string()));
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
}

fn is_guarded(body: &Block) -> bool {
    let [Stmt::Expr(Expr::Call(call), None)] = &body.stmts[..] else { return false };
    matches!(&*call.func, Expr::Path(function) if function.path.is_ident("guard"))
}
