//! Random well-typed programs, made through the public [`Builder`](rowforge::Builder).
//!
//! Each program terminates and has one correct result, which depends neither on the order of cells nor
//! on the bits of a NaN. Each omits a random set of types and features, so that the rest interact often
//! (Groce and others, "Swarm Testing", 2012).

mod buffers;
mod expressions;
mod generator;
mod image;
mod indexing;
mod maths;
mod programs;
mod statements;
mod stencils;
mod values;

pub use self::generator::Family;
use self::generator::{BuildResult, KernelGenerator};
use crate::{Case, Choices, Chooser, Program};

impl Family {
    /// A program of this kind.
    pub fn program(self, choices: &mut Choices) -> Program {
        let generate = |choices: &mut Choices| -> BuildResult<Program> {
            let generator = KernelGenerator::new(choices, self);
            Ok(match self {
                Self::Reduction => Program::Reduction(Box::new(generator.reduction()?)),
                Self::Image => Program::Kernel(Box::new(generator.image_kernel()?)),
                Self::Stencil => Program::Kernel(Box::new(generator.stencil_kernel()?)),
                Self::Indexing => Program::Kernel(Box::new(generator.indexing_kernel()?)),
                _ => Program::Kernel(Box::new(generator.kernel()?)),
            })
        };
        choices
            .nested(generate)
            .unwrap_or_else(|error| panic!("the builder rejected a generated call: {error}"))
    }

    /// A program of this kind, with launches.
    pub fn case(self, choices: &mut Choices) -> Case {
        Case::around(self.program(choices), choices)
    }
}
