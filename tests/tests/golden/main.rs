//! The image operations against recorded outputs. `ROWFORGE_GOLDEN` names a directory with a manifest,
//! `cases.json`, and the `.npy` arrays that it lists.

mod array;
mod case;

use std::path::PathBuf;

use crate::case::GoldenCase;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[test]
#[ignore = "needs the directory that ROWFORGE_GOLDEN names"]
fn every_case_of_the_manifest_passes() -> Result<()> {
    let path = std::env::var_os("ROWFORGE_GOLDEN").ok_or("ROWFORGE_GOLDEN is not set")?;
    // Cargo runs tests in their package's directory, but the path is relative to the workspace.
    let directory = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join(path);
    let path = directory.join("cases.json");
    let text = std::fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
    let manifest: serde_json::Value = serde_json::from_slice(&text)?;
    let cases = manifest["cases"].as_array().ok_or("the manifest has no cases")?;
    let prefill = serde_json::from_value(manifest["output_prefill"].clone())?;

    let contexts = rowforge_tests::create_contexts(|options| options);
    let mut failures = Vec::new();
    for entry in cases {
        let case = GoldenCase { directory: &directory, entry, prefill };
        let failure = contexts.iter().find_map(|context| {
            let error = case.check(&context.intrinsics()).err()?;
            Some(format!("{} at {:?}: {error}", entry["name"], context.vector_width()))
        });
        failures.extend(failure);
    }
    // `println!` would be captured by the harness, and hidden if the test passes.
    let summary =
        format!("{} of {} golden cases pass\n", cases.len() - failures.len(), cases.len());
    std::io::Write::write_all(&mut std::io::stdout(), summary.as_bytes())?;
    assert!(failures.is_empty() && !cases.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
