//! Corrupt text and cache entries, and killed writers of the cache.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use fastrand::Rng;
use rowforge::Result;
use rowforge::prelude::*;
use rowforge::script::ScriptInfo;
use rowforge_tests::subprocess::rerun;
use rowforge_tests::{create_private_directory, get_cache_subdirectory};

use crate::fixtures::*;
use crate::process::{set_process_timeout, set_resource_limits};

/// Changes, drops, repeats or inserts a few runs of bytes. `words` are what may be inserted.
pub fn corrupt(rng: &mut Rng, bytes: &[u8], words: &[&[u8]]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.u8(1..4) {
        let start = rng.usize(..=bytes.len());
        let run = start..bytes.len().min(start + (1 << rng.u8(..6)));
        match rng.u8(..12) {
            0 => bytes.truncate(start),
            1 | 2 => drop(bytes.drain(run)),
            3 | 4 => drop(bytes.splice(start..start, bytes[run].to_vec())),
            5..8 if let Some(word) = rng.choice(words) => {
                drop(bytes.splice(start..start, word.iter().copied()))
            }
            _ => bytes.get_mut(start).into_iter().for_each(|byte| *byte ^= 1 << rng.u8(..8)),
        }
    }
    bytes
}

fn corrupt_info_is_rejected_or_round_trips(count: usize) -> Result<()> {
    let mut s = Script::builder("described");
    let (gain, _) = (s.global("gain", 1i32), s.allocation::<u8, 1>("table"));
    s.kernel("scale", |k| k.output("out", k.x() * gain.get()));
    s.invokable("reset", |_| gain.set(1));
    s.add_reduction(Reduction::fold("sum", 0, |a: Val<i32>, b| a + b)?);
    s.pragma("range", "a - b");
    let text = s.finish()?.info().to_string();
    let words = [
        " - ",
        "\n",
        "\r\n",
        "\u{feff}",
        "\0",
        "é",
        ".",
        "-1",
        "4294967295",
        "99999999999999999999",
    ];
    let (words, mut rng, mut accepted) = (words.map(str::as_bytes), Rng::with_seed(1), 0);
    set_resource_limits(64 << 20, 300);
    for _ in 0..count {
        let corrupted =
            String::from_utf8_lossy(&corrupt(&mut rng, text.as_bytes(), &words)).into_owned();
        match corrupted.parse::<ScriptInfo>() {
            Ok(info) => {
                let again = info.to_string().parse::<ScriptInfo>().map(|info| info.to_string());
                assert_eq!(again, Ok(info.to_string()), "{corrupted:?}");
                accepted += 1;
            }
            Err(error) => assert!(
                (1..=corrupted.split(['\n', '\r']).count() + 1).contains(&error.line),
                "{corrupted:?}: {error}"
            ),
        }
    }
    assert!((count / 50..count / 2).contains(&accepted), "{accepted}");
    Ok(())
}
sizes!(corrupt_info_is_rejected_or_round_trips: 20_000, 3_000_000);

fn create_disk_context(directory: &Path, limit: u64) -> Result<Context> {
    Context::builder()
        .cache_directory(directory)
        .disk_cache_limit(limit)
        .memory_cache_limit(0)
        .build()
}

fn a_corrupt_cache_entry_is_never_run(count: usize) -> Result<()> {
    let (directory, mut rng) = (create_private_directory(), Rng::with_seed(2));
    let (context, kernel) = (create_disk_context(directory.path(), 1 << 20)?, ramp(3));
    context.load(&kernel)?;
    let path = fs::read_dir(get_cache_subdirectory(directory.path()))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let intact = fs::read(&path).unwrap();
    for _ in 0..count {
        let (corrupted, hits) =
            (corrupt(&mut rng, &intact, &[&[0xff; 9], &[0; 64]]), context.cache_stats().disk_hits);
        fs::write(&path, &corrupted).unwrap();
        check_ramp(&context.load(&kernel)?, 3, 70)?;
        assert_eq!(context.cache_stats().disk_hits - hits, u64::from(corrupted == intact));
        assert!(fs::read(&path).unwrap() == intact);
    }
    Ok(())
}
sizes!(a_corrupt_cache_entry_is_never_run: 200, 20_000);

/// The directory has room for only some of the kernels, so its writers keep writing.
fn killed_writers_leave_the_cache_usable(iterations: usize) -> Result<()> {
    const CACHE_DIRECTORY_VARIABLE: &str = "ROWFORGE_TEST_DIRECTORY";
    const LIMIT: u64 = 16 << 10;
    let load_each = |context: &Context| {
        (0..60).try_for_each(|slope| check_ramp(&context.load(&ramp(slope))?, slope, 70))
    };
    let Some(mut command) = rerun(&[]) else {
        set_process_timeout(300);
        let context = create_disk_context(
            std::env::var_os(CACHE_DIRECTORY_VARIABLE).unwrap().as_ref(),
            LIMIT,
        )?;
        println!("\nwriting");
        return std::iter::repeat(&context).try_for_each(load_each);
    };
    let (directory, mut rng) = (create_private_directory(), Rng::with_seed(3));
    command.env(CACHE_DIRECTORY_VARIABLE, directory.path()).stdout(Stdio::piped());
    for _ in 0..iterations {
        let mut writers = [(); 3].map(|()| command.spawn().unwrap());
        for writer in &mut writers {
            let mut lines = BufReader::new(writer.stdout.as_mut().unwrap()).lines();
            assert!(lines.any(|line| line.unwrap() == "writing"));
        }
        for mut writer in writers {
            std::thread::sleep(std::time::Duration::from_micros(rng.u64(..10_000)));
            writer.kill().unwrap();
            assert_eq!(writer.wait().unwrap().code(), None, "it failed by itself");
        }
        let context = create_disk_context(directory.path(), LIMIT)?;
        load_each(&context)?;
        let before = context.cache_stats().disk_hits;
        [99, 99].into_iter().try_for_each(|slope| context.load(&ramp(slope)).map(drop))?;
        let stats = context.cache_stats();
        assert!(stats.disk_hits > before && stats.disk_problem.is_none(), "{stats:?}");
        let sizes = fs::read_dir(get_cache_subdirectory(directory.path()))
            .unwrap()
            .map(|entry| entry.unwrap().metadata().unwrap().len());
        assert!(sizes.sum::<u64>() <= LIMIT);
    }
    Ok(())
}

mod killed_writers_leave_the_cache_usable {
    #[test]
    fn quick() -> rowforge::Result<()> {
        super::killed_writers_leave_the_cache_usable(4)
    }

    #[test]
    #[ignore = "takes long"]
    fn long() -> rowforge::Result<()> {
        super::killed_writers_leave_the_cache_usable(200)
    }
}
