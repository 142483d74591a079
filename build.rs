//! Lists the Python package's files for `src/install/package.rs` to embed.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const PACKAGE: &str = "python/hermes_sidecar";

fn main() -> io::Result<()> {
    // Watching the folder, and not only its files, catches new ones.
    println!("cargo::rerun-if-changed={PACKAGE}");
    let mut files = Vec::new();
    collect(Path::new(PACKAGE), &mut files)?;
    files.sort();

    let mut table = String::from("&[\n");
    for file in files {
        let name = file.strip_prefix(PACKAGE).expect("collected under the package");
        let source = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/", {file:?})"#);
        table += &format!("({name:?}, include_bytes!({source})),\n");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("set by cargo"));
    fs::write(out.join("package_files.rs"), table + "]")
}

fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || name.ends_with('~') || name == "__pycache__" {
            continue;
        }
        match entry.path() {
            path if path.is_dir() => collect(&path, files)?,
            path => files.push(path),
        }
    }
    Ok(())
}
