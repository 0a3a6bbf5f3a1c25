//! Runs the code of the README and the manual as doctests.

macro_rules! pages {
    ($($name:ident $path:literal)*) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme "README.md"
    adapters "docs/adapters.md"
    groups "docs/groups.md"
    guarantees "docs/guarantees.md"
    intrinsics "docs/intrinsics.md"
    kernels "docs/kernels.md"
    launching "docs/launching.md"
    maths "docs/maths.md"
    renderscript "docs/renderscript.md"
    rust_syntax "docs/rust-syntax.md"
    scripts "docs/scripts.md"
    yuv "docs/yuv.md"
}
