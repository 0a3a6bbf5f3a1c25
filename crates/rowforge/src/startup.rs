//! Initialisation that runs when the library is loaded.
//!
//! The first [`Context`](crate::Context) would be too late: a host can build a kernel, or fork while
//! its own threads use parking_lot, before it creates one.

use crate::exec::float_mode::DefaultFloatMode;

#[used]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(any(windows, target_vendor = "apple")), unsafe(link_section = ".init_array"))]
static CONSTRUCTOR: extern "C" fn() = initialize_library;

extern "C" fn initialize_library() {
    #[cfg(unix)]
    crate::sync::fork::register_handlers();
    rowforge_ir::float_mode::set_hook(|body| {
        let _mode = DefaultFloatMode::enter();
        body()
    });
}
