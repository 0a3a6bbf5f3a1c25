//! Runs Conway's game of life on a torus, and checks the result against plain Rust.
//!
//! The stencil wraps around the edges. Away from them, each neighbour is a plain vector load.

use std::time::Instant;

use anyhow::{Result, ensure};
use rowforge::math::Random;
use rowforge::prelude::*;
use rowforge::{LoadedKernel, reduce};

#[kernel]
fn random_cell() -> u8 {
    Random::new(1u32).below(2u32) as u8
}

#[kernel]
fn life(at: Coord, board: Gather<u8, 2>) -> u8 {
    // The count includes the centre cell.
    let mut count = 0;
    for dy in -1..=1 {
        for dx in -1..=1 {
            count += board.read_edge((at.x + dx, at.y + dy), Edge::Wrap);
        }
    }
    let centre = board.read_edge((at.x, at.y), Edge::Wrap);
    ((count == 3) | (count - centre == 3)) as u8
}

fn run_generations(
    life: &LoadedKernel,
    board: &mut Allocation<u8>,
    generations: usize,
) -> Result<()> {
    let mut next = Allocation::new(board.shape())?;
    for _ in 0..generations {
        life.run(&*board, &mut next)?;
        std::mem::swap(board, &mut next);
    }
    Ok(())
}

fn next_generation(cells: &[u8], width: i32, height: i32) -> Vec<u8> {
    let neighbours = [(-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1)];
    let at = |x: i32, y: i32| cells[(y.rem_euclid(height) * width + x.rem_euclid(width)) as usize];
    let next = |x, y| {
        let count: u8 = neighbours.iter().map(|(dx, dy)| at(x + dx, y + dy)).sum();
        u8::from(count == 3 || (count == 2 && at(x, y) == 1))
    };
    (0..width * height).map(|index| next(index % width, index / width)).collect()
}

fn main() -> Result<()> {
    let context = Context::new()?;
    let life = context.load(&life()?)?;

    // A glider moves one cell down and across in four generations.
    let mut glider = Allocation::new((37, 37))?;
    glider.view_mut().paste([0, 0], View::new(&[0, 1, 0, 0, 0, 1, 1, 1, 1], (3, 3))?)?;
    let initial = glider.as_slice().to_vec();
    run_generations(&life, &mut glider, 4 * 37)?;
    ensure!(glider.as_slice() == initial, "the glider did not return to its initial position");
    println!("a glider went once around the torus");

    let (width, height, generations) = (1920, 1080, 1000);
    let mut board = Allocation::new((width, height))?;
    context.load(&random_cell()?)?.run((), &mut board)?;
    let start = Instant::now();
    run_generations(&life, &mut board, generations)?;
    println!("{generations} generations of {width}x{height} cells in {:.2?}", start.elapsed());

    let expected = next_generation(board.as_slice(), width as i32, height as i32);
    run_generations(&life, &mut board, 1)?;
    ensure!(board.as_slice() == expected, "the next generation differs from plain Rust's");
    let alive = reduce::sum::<u8>(&context)?.run(&board)?;
    println!("the next agrees with plain Rust, and has {alive} live cells");
    Ok(())
}
