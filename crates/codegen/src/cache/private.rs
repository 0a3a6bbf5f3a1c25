//! Files and directories that no other user can change.

use std::fs::{DirBuilder, Metadata, OpenOptions};

cfg_select! {
    unix => {
        use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};

        /// Whether this user owns the file, and neither its group nor others may write it. An access
        /// control list that lets another user write shows in the group's bit.
        pub(super) fn is_private(metadata: &Metadata) -> bool {
            metadata.uid() == get_user_id() && metadata.mode() & 0o022 == 0
        }

        pub(super) fn get_user_id() -> u32 {
            rustix::process::geteuid().as_raw()
        }

        /// Makes files that only this user may open.
        pub(super) fn private_file_options() -> OpenOptions {
            OpenOptions::new().mode(0o600).clone()
        }

        /// Makes directories that only this user may enter.
        pub(super) fn private_directory_builder() -> DirBuilder {
            let mut builder = DirBuilder::new();
            builder.recursive(true).mode(0o700);
            builder
        }
    }
    _ => {
        /// The standard library has no ownership check on this system, so nothing is trusted.
        pub(super) fn is_private(_: &Metadata) -> bool {
            false
        }

        pub(super) fn get_user_id() -> u32 {
            0
        }

        pub(super) fn private_file_options() -> OpenOptions {
            OpenOptions::new()
        }

        pub(super) fn private_directory_builder() -> DirBuilder {
            let mut builder = DirBuilder::new();
            builder.recursive(true);
            builder
        }
    }
}
