//! A function that exists only inlined, ten calls of at least 1 ms a step.
use std::io::BufRead;

#[inline(always)]
fn nap(ms: u64) {
    std::thread::sleep(std::time::Duration::from_millis(ms)); // LINE: nap
}

#[inline(never)]
fn host(rounds: u64) {
    for i in 0..rounds {
        nap(1 + i % 2);
        std::thread::yield_now();
    }
}

fn main() {
    println!("ready");
    for line in std::io::stdin().lock().lines() {
        host(8 + line.unwrap().len() as u64);
        println!("ready");
    }
}
