//! The map from which Linux's `perf` names generated code.

use std::fs;
use std::io::{self, Write};

use rowforge_ir::Kernel;
use rustc_hash::FxHashSet;

use super::module::Module;
use super::private::{self, is_private};

/// A unique, single-line symbol for each kernel.
pub(super) fn create_symbols(module: &str, kernels: &[&Kernel]) -> Vec<String> {
    let mut used_symbols = FxHashSet::default();
    let symbol = |(index, kernel): (usize, &&Kernel)| {
        let (module, own) =
            (module.escape_debug().to_string(), kernel.name.escape_debug().to_string());
        let mut symbol = if own == module {
            format!("rowforge::{own}")
        } else {
            format!("rowforge::{module}::{own}")
        };
        while !used_symbols.insert(symbol.clone()) {
            symbol += &format!("#{index}");
        }
        symbol
    };
    kernels.iter().enumerate().map(symbol).collect()
}

/// Appends `module` to this process's map, at the path that `perf` expects.
pub(super) fn append_to_map(module: &Module, symbols: &[String]) -> io::Result<()> {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    // Any user can create a link at that path, so an existing file must belong to this user.
    let is_own_file =
        fs::symlink_metadata(&path).is_ok_and(|found| found.is_file() && is_private(&found));
    let mut file =
        private::private_file_options().append(true).create_new(!is_own_file).open(&path)?;
    let functions = module.entries().iter().zip(module.compiled()).zip(symbols);
    let lines = functions.map(|((&entry, compiled), symbol)| {
        format!("{:x} {:x} {symbol}\n", entry as usize, compiled.code.len())
    });
    file.write_all(lines.collect::<String>().as_bytes())
}
