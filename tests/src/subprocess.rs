//! Runs a test in a subprocess, where it may change process-wide state.

use std::process::Command;

const SUBPROCESS_VARIABLE: &str = "ROWFORGE_TEST_IS_SUBPROCESS";

/// A command that runs only the calling test again, or `None` in that subprocess. `wrapper` is a
/// program to run it under, with its arguments, or is empty.
pub fn rerun(wrapper: &[&str]) -> Option<Command> {
    if std::env::var_os(SUBPROCESS_VARIABLE).is_some() {
        return None;
    }
    let own = std::env::current_exe().expect("the test's own path").into_os_string();
    let mut words = wrapper.iter().map(Into::into).chain([own]);
    let mut command = Command::new(words.next()?);
    command.args(words).args(["--include-ignored", "--nocapture", "--exact"]);
    command.arg(std::thread::current().name().expect("a test's thread has its name"));
    command.env(SUBPROCESS_VARIABLE, "1");
    Some(command)
}

/// Checks that a [`rerun`] passes, and forwards its output.
#[track_caller]
pub fn assert_passes(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [printed, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let has_passed = output.status.success() && printed.contains("ok. 1 passed");
    assert!(has_passed, "{command:?}: {}\n{printed}{errors}", output.status);
    let is_own = |line: &&str| !["test ", "running "].iter().any(|word| line.starts_with(word));
    printed
        .lines()
        .filter(|line| !line.is_empty())
        .filter(is_own)
        .for_each(|line| println!("{line}"));
}

/// Whether this is the subprocess of the calling test. If not, runs that subprocess and checks that it
/// passes.
#[track_caller]
pub fn is_subprocess() -> bool {
    rerun(&[]).map(|mut command| assert_passes(&mut command)).is_none()
}
