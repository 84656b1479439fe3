//! Panics pass through pass_on() and may_panic() in 5 of 10 calls.

use std::io::BufRead;
use std::panic;
use std::sync::atomic::{AtomicU32, Ordering};

static DROPPED: AtomicU32 = AtomicU32::new(0);

struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        DROPPED.fetch_add(1, Ordering::SeqCst);
    }
}

#[inline(never)]
fn may_panic(number: u32) -> u32 {
    if number % 2 == 1 {
        panic!("odd");
    }
    number * 3
}

#[inline(never)]
fn pass_on(number: u32) -> u32 {
    let _guard = Guard;
    may_panic(number) + 1
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    println!("ready");
    for _ in std::io::stdin().lock().lines() {
        let results: Vec<u32> = (0..10)
            .filter_map(|number| panic::catch_unwind(|| pass_on(number)).ok())
            .collect();
        println!("caught={}", 10 - results.len());
        println!("sum={}", results.iter().sum::<u32>());
        println!("destroyed={}", DROPPED.swap(0, Ordering::SeqCst));
        println!("ready");
    }
}
