//! The code cache, in memory and on disk.

#![cfg(unix)]

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rowforge::prelude::*;
use rowforge::{ContextBuilder, DiskProblem, LoadedKernel, VectorWidth};
use rowforge_tests::{create_private_directory, get_cache_subdirectory};

/// A stencil with a check, so that its layout has windows, constants and faults.
fn scaled(factor: f32) -> Kernel {
    let body = |k: rowforge::typed::Scope| {
        let left = k.gather::<f32, 1>("in").read_edge(k.x() - 1, Edge::Clamp);
        k.output("out", left * factor * (1 / k.param::<i32>("divisor")).cast::<f32>());
    };
    Kernel::build("scaled", body).unwrap()
}

fn check(kernel: &LoadedKernel, factor: f32) {
    let (mut out, mut launch) = ([9.0f32; 3], kernel.launch());
    launch.set("divisor", 1).unwrap().run(&[1.0f32, 2.0, 3.0], &mut out).unwrap();
    assert_eq!(out.map(f32::to_bits), [1.0, 1.0, 2.0].map(|left: f32| (left * factor).to_bits()));
    crate::assert_fails(
        launch.set("divisor", 0).unwrap().run(&[1.0f32], &mut out),
        "division by zero",
    );
}

/// Loads and checks each kernel, and gives the memory hits, disk hits, misses and compiles so far.
fn load(context: &Context, factors: &[f32]) -> [u64; 4] {
    factors.iter().for_each(|&factor| check(&context.load(&scaled(factor)).unwrap(), factor));
    let stats = context.cache_stats();
    [stats.memory_hits, stats.disk_hits, stats.misses, stats.compiles]
}

fn with_cache_directory(directory: &Path) -> ContextBuilder {
    Context::builder().cache_directory(directory)
}

fn create_disk_context(directory: &Path) -> Context {
    with_cache_directory(directory).build().unwrap()
}

fn list_entries(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(get_cache_subdirectory(directory))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[test]
fn memory_keeps_code_by_default_and_tells_the_zeros_apart() {
    assert_eq!(load(&Context::new().unwrap(), &[0.0, -0.0, 0.0, -0.0]), [2, 0, 2, 2]);
}

#[test]
fn memory_is_bounded_and_drops_the_least_recently_used() {
    let probe = Context::new().unwrap();
    load(&probe, &[3.0]);
    let limit = probe.cache_stats().memory_bytes * 5 / 2;
    let context = Context::builder().memory_cache_limit(limit).build().unwrap();
    let evicted = context.load(&scaled(9.0)).unwrap();
    assert_eq!(load(&context, &[3.0, 5.0, 3.0, 7.0, 3.0, 5.0]), [2, 0, 5, 5]);
    assert!(context.cache_stats().memory_bytes <= limit);
    check(&evicted, 9.0);
}

#[test]
fn a_directory_serves_later_contexts_with_the_same_options() {
    let parent = create_private_directory();
    let directory = parent.path().join("made/on demand");
    assert_eq!(load(&create_disk_context(&directory), &[2.0]), [0, 0, 1, 1]);
    assert_eq!(load(&create_disk_context(&directory), &[2.0, 2.0]), [1, 1, 0, 0]);
    let narrow = || with_cache_directory(&directory).max_vector_width(VectorWidth::Bits128);
    let is_narrow = create_disk_context(&directory).vector_width() == Some(VectorWidth::Bits128);
    assert_eq!(load(&narrow().build().unwrap(), &[2.0])[1], u64::from(is_narrow));
    assert_eq!(load(&narrow().optimise(false).build().unwrap(), &[2.0]), [0, 0, 1, 1]);
    let before = list_entries(&directory).len();
    for bypassing in [
        with_cache_directory(&directory).force_recompile(true),
        with_cache_directory(&directory).debug(true),
    ] {
        assert_eq!(load(&bypassing.build().unwrap(), &[2.0, 2.0, 4.0]), [0, 0, 0, 3]);
    }
    assert_eq!(list_entries(&directory).len(), before);
}

#[test]
fn a_corrupt_or_foreign_entry_is_recompiled_and_replaced() {
    let (directory, other) = (create_private_directory(), create_private_directory());
    let running = create_disk_context(directory.path()).load(&scaled(2.0)).unwrap();
    load(&create_disk_context(other.path()), &[3.0]);
    let path = &list_entries(directory.path())[0];
    let (good, mut random) = (fs::read(path).unwrap(), fastrand::Rng::with_seed(4));
    let mut corrupted = vec![
        Vec::new(),
        [&good[..], &[0]].concat(),
        fs::read(&list_entries(other.path())[0]).unwrap(),
    ];
    for _ in 0..8 {
        let (mut flipped, at) = (good.clone(), random.usize(..good.len()));
        flipped[at] ^= 1 << random.u8(..8);
        corrupted.extend([flipped, good[..at].to_vec()]);
    }
    for bytes in corrupted {
        fs::write(path, bytes).unwrap();
        assert_eq!(load(&create_disk_context(directory.path()), &[2.0]), [0, 0, 1, 1]);
        assert_eq!(load(&create_disk_context(directory.path()), &[2.0]), [0, 1, 0, 0]);
    }
    fs::set_permissions(path, Permissions::from_mode(0o666)).unwrap();
    assert_eq!(load(&create_disk_context(directory.path()), &[2.0]), [0, 0, 1, 1]);
    check(&running, 2.0);
}

#[test]
fn the_mode_of_the_hosts_directory_does_not_matter() {
    for mode in [0o775, 0o2771, 0o1777] {
        let directory = create_private_directory();
        fs::set_permissions(&directory, Permissions::from_mode(mode)).unwrap();
        assert_eq!(load(&create_disk_context(directory.path()), &[2.0]), [0, 0, 1, 1]);
        let context = create_disk_context(directory.path());
        assert_eq!(
            (load(&context, &[2.0]), context.cache_stats().disk_problem),
            ([0, 1, 0, 0], None)
        );
    }
}

#[test]
fn a_subdirectory_that_others_can_write_or_redirect_is_not_used() {
    let (directory, other) = (create_private_directory(), create_private_directory());
    let subdirectory = get_cache_subdirectory(directory.path());
    load(&create_disk_context(directory.path()), &[2.0]);
    let assert_unused = || {
        let context = create_disk_context(directory.path());
        assert!(matches!(context.cache_stats().disk_problem, Some(DiskProblem::NotPrivate { .. })));
        assert_eq!(load(&context, &[2.0, 3.0]), [0, 0, 2, 2]);
        assert_eq!(list_entries(directory.path()).len(), 1);
    };
    for mode in [0o777, 0o1777, 0o770] {
        fs::set_permissions(&subdirectory, Permissions::from_mode(mode)).unwrap();
        assert_unused();
    }
    fs::set_permissions(&subdirectory, Permissions::from_mode(0o700)).unwrap();
    fs::rename(&subdirectory, other.path().join("target")).unwrap();
    std::os::unix::fs::symlink(other.path().join("target"), &subdirectory).unwrap();
    assert_unused();
}

#[test]
fn a_directory_that_cannot_be_created_fails_no_load() {
    let parent = create_private_directory();
    let file = parent.path().join("file");
    fs::write(&file, "").unwrap();
    let context = create_disk_context(&file);
    assert_eq!(load(&context, &[2.0]), [0, 0, 1, 1]);
    assert!(matches!(context.cache_stats().disk_problem, Some(DiskProblem::Io { .. })));
}

#[test]
fn a_deleted_directory_is_recreated() {
    let parent = create_private_directory();
    let directory = parent.path().join("cache");
    let context = create_disk_context(&directory);
    load(&context, &[2.0]);
    fs::remove_dir_all(&directory).unwrap();
    load(&context, &[3.0]);
    assert_eq!(context.cache_stats().disk_problem, None);
    assert_eq!(load(&create_disk_context(&directory), &[3.0]), [0, 1, 0, 0]);
}

#[test]
fn the_directory_stays_within_its_limit_and_keeps_other_files() {
    let directory = create_private_directory();
    let get_size = || {
        list_entries(directory.path())
            .iter()
            .map(|path| path.metadata().unwrap().len())
            .sum::<u64>()
    };
    load(&create_disk_context(directory.path()), &[3.0]);
    let limit = get_size() * 4;
    let notes = [directory.path(), &get_cache_subdirectory(directory.path())]
        .map(|parent| parent.join("rowforge-notes.code"));
    notes.iter().for_each(|path| fs::write(path, "").unwrap());
    let context = with_cache_directory(directory.path()).disk_cache_limit(limit).build().unwrap();
    for factor in 4..24 {
        load(&context, &[factor as f32]);
        assert!(get_size() <= limit);
    }
    assert!(notes.iter().all(|path| path.exists()));
    assert_eq!(load(&create_disk_context(directory.path()), &[23.0]), [0, 1, 0, 0]);
}

#[test]
fn concurrent_writers_that_evict_each_others_entries_get_hits_and_no_error() {
    let directory = create_private_directory();
    let work = || {
        let options =
            with_cache_directory(directory.path()).memory_cache_limit(0).disk_cache_limit(16 << 10);
        let context = options.build().unwrap();
        (0..40).for_each(|iteration| _ = load(&context, &[(iteration % 10) as f32; 2]));
        let stats = context.cache_stats();
        assert!(stats.disk_hits > 0 && stats.disk_problem.is_none(), "{stats:?}");
    };
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(work)));
}
