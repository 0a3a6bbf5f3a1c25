//! Compiles a formula from the command line with the run-time builder, and draws it.
//!
//! `cargo run --release --example formula -- "sin(k * hypot(x, y)) ^ 2" --set k=20`
//!
//! A program like this needs Rowforge's feature `image`.

mod output;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use clap::Parser as _;
use image::RgbImage;
use rowforge::ir::Value;
use rowforge::prelude::*;
use rowforge::{Backend, BinaryOp, BuildError, Builder, CompareOp, Scalar, Type, UnaryOp};

/// Draws a formula of `x` and `y`. The origin is at the centre, and `y` runs from -1 up to 1.
///
/// A formula has numbers, `pi`, `+ - * / % ^ < >`, and calls of the maths library, such as
/// `atan2(y, x)`. It gives a grey from 0 to 1, or a colour as `[red, green, blue]`.
#[derive(clap::Parser)]
struct FormulaOptions {
    #[arg(
        allow_hyphen_values = true,
        default_value = "0.5 + 0.5 * cos([0, 2, 4] + 5 * atan2(y, x) + 9 * ln(hypot(x, y)))"
    )]
    formula: String,
    /// Gives a name in the formula a value
    #[arg(long, value_name = "NAME=NUMBER", value_parser = parse_assignment)]
    set: Vec<(String, f32)>,
    #[arg(long, default_value_t = 1280, value_parser = clap::value_parser!(u16).range(1..=16384))]
    width: u16,
    #[arg(long, default_value_t = 720, value_parser = clap::value_parser!(u16).range(1..=16384))]
    height: u16,
    /// A PNG or JPEG file
    #[arg(long, default_value = "formula.png")]
    output: PathBuf,
}

fn parse_assignment(text: &str) -> Result<(String, f32)> {
    let (name, number) = text.split_once('=').context("expected NAME=NUMBER")?;
    Ok((name.trim().to_owned(), number.trim().parse()?))
}

const MAX_DEPTH: usize = 100;

/// Each operator, with its left and right binding powers.
const OPERATORS: [(char, u8, u8); 8] = [
    ('<', 1, 2),
    ('>', 1, 2),
    ('+', 3, 4),
    ('-', 3, 4),
    ('*', 5, 6),
    ('/', 5, 6),
    ('%', 5, 6),
    ('^', 8, NEGATION),
];
const NEGATION: u8 = 7;

/// A precedence-climbing parser that emits each operation into the kernel as it is parsed.
struct Parser<'a> {
    builder: Builder,
    /// The unparsed text. After an error, it starts at the error's position.
    rest: &'a str,
    names: Vec<(&'a str, Value)>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn consume(&mut self, symbol: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    /// Parses an expression whose operators have a left binding power of at least `min_binding_power`.
    fn parse_expression(&mut self, min_binding_power: u8) -> Result<Value> {
        self.depth += 1;
        ensure!(self.depth <= MAX_DEPTH, "the formula is nested more than {MAX_DEPTH} deep");
        let mut left = self.parse_operand()?;
        while let Some((symbol, _, right_power)) =
            OPERATORS.into_iter().find(|&(symbol, left_power, _)| {
                left_power >= min_binding_power && self.consume(symbol)
            })
        {
            let start = self.rest;
            let right = self.parse_expression(right_power)?;
            let result = emit_operation(&mut self.builder, symbol, left, right);
            left = self.locate_error(start, result)?;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn parse_operand(&mut self) -> Result<Value> {
        let start = self.rest.trim_start();
        let result = if self.consume('-') {
            let operand = self.parse_expression(NEGATION)?;
            self.builder.unary(UnaryOp::Neg, operand)
        } else if self.consume('(') {
            let inner = self.parse_expression(0)?;
            ensure!(self.consume(')'), "expected `)`");
            Ok(inner)
        } else if self.consume('[') {
            let lanes = self.parse_list(']')?;
            self.builder.compose(Type::array(Scalar::F32, lanes.len() as u32), &lanes)
        } else {
            return self.parse_word();
        };
        self.locate_error(start, result)
    }

    /// Parses a number, a name or a call.
    fn parse_word(&mut self) -> Result<Value> {
        let start = self.rest;
        let is_number = start.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        let ends = |&(at, c): &(usize, char)| {
            let is_exponent = is_number && "+-".contains(c) && start[..at].ends_with(['e', 'E']);
            !(c.is_alphanumeric() || c == '_' || c == '.' || is_exponent)
        };
        let word = &start[..start.char_indices().find(ends).map_or(start.len(), |(at, _)| at)];
        ensure!(!word.is_empty(), "expected a number, a name, `(` or `[`");
        if is_number {
            let number: f32 = word.parse().map_err(|_| anyhow!("{word:?} is not a number"))?;
            self.rest = &start[word.len()..];
            return Ok(self.builder.constant(number)?);
        }
        self.rest = &start[word.len()..];
        if self.consume('(') {
            let (arguments, b) = (self.parse_list(')')?, &mut self.builder);
            let result = b.math_named(word, &arguments).and_then(|it| b.cast(it, Scalar::F32));
            return self.locate_error(start, result);
        }
        let found = self.names.iter().rfind(|(name, _)| *name == word).map(|&(_, value)| value);
        found.ok_or_else(|| {
            self.rest = start;
            anyhow!("{word:?} has no value; give it one with `--set {word}=1`")
        })
    }

    fn parse_list(&mut self, close: char) -> Result<Vec<Value>> {
        let mut values = vec![self.parse_expression(0)?];
        while !self.consume(close) {
            ensure!(self.consume(','), "expected `,` or `{close}`");
            values.push(self.parse_expression(0)?);
        }
        Ok(values)
    }

    /// Reports a builder error at `start` in the formula, instead of at a line of this file.
    fn locate_error(&mut self, start: &'a str, result: Result<Value, BuildError>) -> Result<Value> {
        result.map_err(|error| {
            self.rest = start.trim_start();
            anyhow!(error.kind)
        })
    }
}

fn emit_operation(
    b: &mut Builder,
    symbol: char,
    left: Value,
    right: Value,
) -> Result<Value, BuildError> {
    let op = match symbol {
        '+' => BinaryOp::Add,
        '-' => BinaryOp::Sub,
        '*' => BinaryOp::Mul,
        '/' => BinaryOp::Div,
        '%' => BinaryOp::Rem,
        '^' => return b.math_named("powf", &[left, right]),
        _ => {
            let op = if symbol == '<' { CompareOp::Lt } else { CompareOp::Gt };
            let comparison = b.compare(op, left, right)?;
            return b.cast(comparison, Scalar::F32);
        }
    };
    b.binary(op, left, right)
}

/// The offset of the current pixel's centre from the image's centre along `axis`, in half heights.
fn emit_position(b: &mut Builder, axis: Axis) -> Result<Value, BuildError> {
    let [at, size, height] = [b.coord(axis)?, b.extent(axis)?, b.extent(Axis::Y)?];
    b.typed(|| {
        let [at, size, height] = [at, size, height].map(Val::<i32>::from_value);
        ((2 * at + 1 - size).cast::<f32>() / height.cast::<f32>()).value()
    })
}

fn build_kernel(FormulaOptions { formula, set, .. }: &FormulaOptions) -> Result<Kernel> {
    let mut b = Builder::new("formula");
    let (x, down) = (emit_position(&mut b, Axis::X)?, emit_position(&mut b, Axis::Y)?);
    let (y, pi) = (b.unary(UnaryOp::Neg, down)?, b.constant(std::f32::consts::PI)?);
    let mut names = vec![("x", x), ("y", y), ("pi", pi)];
    for (name, _) in set {
        names.push((name, b.param(name, Scalar::F32)?));
    }

    let mut parser = Parser { builder: b, rest: formula, names, depth: 0 };
    let parsed = parser.parse_expression(0).and_then(|value| match parser.rest.trim() {
        "" => Ok(value),
        _ => bail!("expected an operator"),
    });
    let level = parsed.map_err(|error| {
        let column = formula[..formula.len() - parser.rest.len()].chars().count();
        anyhow!("{error}\n    {formula}\n    {}^", " ".repeat(column))
    })?;

    let mut b = parser.builder;
    let colour = match b.type_of(level)? {
        Type::Scalar(_) => b.splat(level, 3)?,
        Type::Vector(_, 3) => level,
        other => bail!("the formula must give one number or three, but gives {other}"),
    };
    let pixel = b.math_named("to_unorm8", &[colour])?;
    b.output("pixel", pixel)?;
    Ok(b.finish()?)
}

/// Draws the first `rows` rows.
fn draw(
    context: &Context,
    kernel: &Kernel,
    arguments: &FormulaOptions,
    rows: u16,
) -> Result<RgbImage> {
    let start = Instant::now();
    let mut launch = context.load(kernel)?.launch();
    let loaded = Instant::now();
    for (name, value) in &arguments.set {
        launch.set(name, *value)?;
    }
    let (width, height) = (arguments.width, arguments.height);
    let mut image = RgbImage::new(width.into(), height.into());
    launch.range(Axis::Y, 0..rows.into()).run((), &mut image)?;
    if context.vector_width().is_some() {
        let (compiling, drawing) = (loaded - start, loaded.elapsed());
        println!("compiled in {compiling:.2?}, {width}x{height} pixels in {drawing:.2?}");
    }
    Ok(image)
}

fn main() -> Result<()> {
    let arguments = FormulaOptions::parse();
    let kernel = build_kernel(&arguments)?;
    let image = draw(&Context::new()?, &kernel, &arguments, arguments.height)?;

    let interpreter = Context::builder().backend(Backend::Interpreter).build()?;
    let expected = draw(&interpreter, &kernel, &arguments, 1)?;
    let is_equal =
        image.pixels().zip(expected.pixels()).take(arguments.width.into()).all(|(a, b)| a == b);
    ensure!(is_equal, "the first row differs from the interpreter's");

    output::save_image(&image.into(), None, &arguments.output)?;
    println!("wrote {}", arguments.output.display());
    Ok(())
}
