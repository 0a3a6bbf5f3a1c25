//! Runs a test's body in a child process, so that a crash is an ordinary failure.

use std::io::{PipeWriter, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

/// Locked exclusively during `fork` only, so child processes run in parallel.
static FORK_LOCK: RwLock<()> = RwLock::new(());

/// Delays every `fork` while the guard lives, so that no child inherits a lock in its locked state.
/// Code that runs in the test process itself must hold the guard.
pub fn block_forks() -> RwLockReadGuard<'static, ()> {
    FORK_LOCK.read().unwrap_or_else(PoisonError::into_inner)
}

/// Terminates this process unless called again within five minutes, which turns a hang into a crash.
pub fn reset_watchdog() {
    // SAFETY: `alarm` only sets a timer.
    unsafe { libc::alarm(300) };
}

/// Runs `body` in a child process. Returns the lines that it writes, and a last line for a panic or
/// a fatal signal.
pub fn run_in_child(body: impl FnOnce(&mut PipeWriter)) -> Vec<String> {
    let exclusive = FORK_LOCK.write().unwrap_or_else(PoisonError::into_inner);
    let (mut reader, mut writer) = std::io::pipe().expect("a pipe");
    // SAFETY: other threads take locks only under `block_forks`, and the child exits below.
    let child = unsafe { libc::fork() };
    assert!(child >= 0, "`fork` failed: {}", std::io::Error::last_os_error());
    if child == 0 {
        let hook = writer.try_clone().expect("a file descriptor");
        std::panic::set_hook(Box::new(move |panic| {
            let _ = writeln!(&hook, "panic: {}", panic.to_string().replace('\n', " "));
        }));
        reset_watchdog();
        let _ = catch_unwind(AssertUnwindSafe(|| body(&mut writer)));
        // SAFETY: `_exit` terminates the child without running the parent's exit handlers.
        unsafe { libc::_exit(0) };
    }
    // A later child must not inherit `writer`, or `reader` would also wait for that child.
    drop((writer, exclusive));
    let (mut text, mut status) = (String::new(), 0);
    reader.read_to_string(&mut text).expect("UTF-8 output");
    // SAFETY: `child` is a child of this process, and `status` is valid for writes.
    unsafe { libc::waitpid(child, &mut status, 0) };
    let crash = (status != 0).then(|| format!("crash: {}", ExitStatus::from_raw(status)));
    text.lines().map(str::to_owned).chain(crash).collect()
}

/// Runs a long test in a child process, where it delays no `fork`. Prints the lines that it writes.
pub fn assert_passes_in_child(body: impl FnOnce(&mut PipeWriter)) {
    let lines = run_in_child(body);
    println!("{}", lines.join("\n"));
    let is_failure = |line: &&String| line.starts_with("panic:") || line.starts_with("crash:");
    assert_eq!(lines.iter().find(is_failure), None);
}
