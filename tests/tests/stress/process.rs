//! Resource limits and resource use of the test's process.

use std::io;
use std::time::Duration;

use rowforge::Result;
use rowforge_tests::subprocess::is_subprocess;

/// The stack of a thread that Rust spawns.
const STACK_BYTES: usize = 2 << 20;

fn check_status(status: libc::c_int) {
    assert!(status >= 0, "{}", io::Error::last_os_error());
}

/// Ends the process after this many seconds, so that a hang is a failure.
pub fn set_process_timeout(seconds: u32) {
    // SAFETY: `alarm` only sets a timer.
    unsafe { libc::alarm(seconds) };
}

/// Runs `scenario` in a process of its own, on an ordinary stack.
pub fn run_in_subprocess(scenario: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    if !is_subprocess() {
        return Ok(());
    }
    set_process_timeout(900);
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    std::thread::scope(|scope| thread.spawn_scoped(scope, scenario).unwrap().join().unwrap())
}

/// A field of the process's status, in bytes.
fn read_status_bytes(field: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() << 10
}

pub fn get_resident_bytes() -> u64 {
    read_status_bytes("VmRSS:")
}

pub fn get_peak_bytes() -> u64 {
    read_status_bytes("VmHWM:")
}

pub fn count_mappings() -> usize {
    std::fs::read_to_string("/proc/self/maps").unwrap().lines().count()
}

/// The CPU time of this thread.
pub fn get_cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    check_status(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) });
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Limits the process to `bytes` of further mappings and `seconds` of total CPU time.
pub fn set_resource_limits(bytes: u64, seconds: u64) {
    for (resource, max_value) in
        [(libc::RLIMIT_AS, read_status_bytes("VmSize:") + bytes), (libc::RLIMIT_CPU, seconds)]
    {
        // SAFETY: the pointer is to a temporary that outlives the call.
        check_status(unsafe {
            libc::setrlimit(resource, &libc::rlimit { rlim_cur: max_value, rlim_max: max_value })
        });
    }
}

/// Makes `mmap` and `mprotect` fail for pages with all of `rights`, on this thread and on those that it
/// starts.
pub fn deny_page_rights(rights: libc::c_int) {
    use libc::*;
    let step = |code: u32, k: u32, jt, jf| sock_filter { code: code as u16, k, jt, jf };
    let (load, equals) = (BPF_LD | BPF_W | BPF_ABS, BPF_JMP | BPF_JEQ | BPF_K);
    let third_argument = std::mem::offset_of!(seccomp_data, args) as u32 + 16;
    let mut steps = [
        step(load, std::mem::offset_of!(seccomp_data, nr) as u32, 0, 0),
        step(equals, SYS_mmap as u32, 1, 0),
        step(equals, SYS_mprotect as u32, 0, 4),
        step(load, third_argument, 0, 0),
        step(BPF_ALU | BPF_AND | BPF_K, rights as u32, 0, 0),
        step(equals, rights as u32, 0, 1),
        step(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES as u32, 0, 0),
        step(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0),
    ];
    let filter = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the system copies the filter, which only makes some calls fail.
    unsafe {
        check_status(prctl(PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize));
        check_status(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER as usize, &filter));
    }
}
