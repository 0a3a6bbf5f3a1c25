//! Cranelift's AArch64 code against the interpreter, on an x86-64 machine.
//!
//! Everything but the row loop runs here as usual. A row loop is a few x86-64 instructions that pass
//! its AArch64 code to `guest.c`, which runs it under QEMU, on this process's memory.

use std::cell::RefCell;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::process::{Child, Command, Stdio};

use rowforge::Context;
use rowforge_codegen::Target;
use rowforge_codegen::abi::{Header, HostCall};
use rowforge_tests::generate::Family;
use rowforge_tests::{Backends, seeds};

use crate::runner::FuzzConfig;

const GUEST: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/aarch64-guest");

struct Guest {
    process: Child,
    /// The guest's proxy for [`Header::call`].
    call: u64,
}

thread_local! {
    static RUNNING: RefCell<Guest> = RefCell::new(Guest::start());
}

impl Guest {
    /// Starts the guest, which exits when this process closes its input.
    fn start() -> Self {
        let memory = File::options().read(true).write(true).open("/proc/self/mem").unwrap();
        // SAFETY: `F_SETFD` only clears the close-on-exec flag of a descriptor that this function owns.
        unsafe { libc::fcntl(memory.as_raw_fd(), libc::F_SETFD, 0) };
        // Without a stack limit, Linux maps QEMU far from the addresses that this process uses.
        let script = r#"ulimit -s hard; exec qemu-aarch64 -cpu cortex-a53 "$@""#;
        let mut command = Command::new("bash");
        command.args(["-c", script, "-", GUEST, &memory.as_raw_fd().to_string()]);
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut guest = Self { process, call: 0 };
        guest.call = guest.exchange(&[])[0];
        guest
    }

    fn exchange(&mut self, words: &[u64]) -> [u64; 2] {
        let (Child { stdin, stdout, .. }, mut answer) = (&mut self.process, [0; 2]);
        stdin.as_mut().unwrap().write_all(bytemuck::cast_slice(words)).unwrap();
        stdout
            .as_mut()
            .unwrap()
            .read_exact(bytemuck::cast_slice_mut(&mut answer))
            .expect("the guest is running");
        answer
    }
}

/// A row loop, with a sixth argument: the length of the AArch64 code, which the code follows.
unsafe extern "sysv64" fn forward(
    frame: *mut Header,
    x0: u64,
    x1: u64,
    y0: u64,
    y1: u64,
    code: u64,
) -> u32 {
    RUNNING.with_borrow_mut(|guest| {
        // SAFETY: the frame is a row loop's own, and only the guest calls the pointer that it gets.
        let call = unsafe {
            std::mem::replace(&mut (*frame).call, std::mem::transmute::<u64, HostCall>(guest.call))
        };
        let mut answer = guest.exchange(&[frame.expose_provenance() as u64, x0, x1, y0, y1, code]);
        while let [1, index] = answer {
            // SAFETY: the row loop has made this call, and the guest has written its pages back.
            answer = guest.exchange(&[unsafe { call(frame, index as u32) }.into()]);
        }
        // SAFETY: `frame` is valid for writes until this row loop returns.
        unsafe { (*frame).call = call };
        answer[1] as u32
    })
}

fn emulator(code: &[u8]) -> Vec<u8> {
    let (lea_r9_past_the_jump, mov_rax, jmp_rax) =
        ([0x4c, 0x8d, 0x0d, 12, 0, 0, 0], [0x48, 0xb8], [0xff, 0xe0]);
    let [forward, len] = [(forward as *const ()).addr(), code.len()].map(usize::to_le_bytes);
    [&lea_r9_past_the_jump[..], &mov_rax, &forward, &jmp_rax, &len, code].concat()
}

fn backends(triple: &str) -> Backends {
    // SAFETY: the guest runs the row loop on our memory, and passes its calls on.
    Backends::only(
        Context::builder().target(unsafe { Target::emulated(triple, emulator) }.unwrap()),
    )
}

#[test]
#[ignore = "needs qemu-aarch64 and aarch64-linux-gnu-gcc"]
fn every_family_gives_the_interpreters_bits() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/differential/aarch64/guest.c");
    let mut compiler = Command::new("aarch64-linux-gnu-gcc");
    compiler.args(["-O2", "-Wall", "-Wextra", "-Werror", "-static", "-o", GUEST, source]);
    assert!(compiler.status().expect("a C compiler for AArch64").success());
    let linux =
        FuzzConfig { backends: || backends("aarch64-unknown-linux-gnu"), ..FuzzConfig::NATIVE };
    let apple = FuzzConfig { backends: || backends("aarch64-apple-darwin"), ..FuzzConfig::NATIVE };
    let (all, few) = (seeds(40), seeds(40).end..seeds(40).end + seeds(40).count() as u64 / 4);
    for family in Family::ALL {
        println!("{family:?}");
        linux.check_seeds(all.clone(), |choices| family.case(choices));
        apple.check_seeds(few.clone(), |choices| family.case(choices));
    }
}
