//! Stopping a launch, with a token or at a deadline.

mod deadline;
mod token;

pub use token::CancelToken;
pub(crate) use token::Cancellation;
