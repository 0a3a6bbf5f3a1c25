//! Fingerprints the compiler's sources for the code cache's key, since a version number does not
//! change from one commit to the next.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

fn add(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        return fs::read(path).map(|text| text.hash(hasher));
    }
    let children = fs::read_dir(path)?.map(|child| Ok(child?.path()));
    let mut children = children.collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().filter(|child| child.exists()).try_for_each(|child| add(child, hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    // A published crate has no neighbours, and there the version is enough.
    let sources = ["src", "../widen/src", "../../kernels-ir/src"].map(Path::new);
    for directory in sources.into_iter().filter(|directory| directory.exists()) {
        println!("cargo::rerun-if-changed={}", directory.display());
        add(directory, &mut hasher)?;
    }
    println!("cargo::rustc-env=ROWFORGE_SOURCES={:x}", hasher.finish());
    Ok(())
}
