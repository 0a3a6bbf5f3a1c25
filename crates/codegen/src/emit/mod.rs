//! The outputs of a compilation: machine code, its metadata, and executable memory.

pub mod executable;
pub mod machine_code;
mod metadata;
