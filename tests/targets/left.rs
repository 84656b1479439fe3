//! One place calls wrapper(), which jumps to inner() and panics there, and then inner() itself,
//! which returns with the same frame and return address. A step does so 5 times.

use std::io::BufRead;
use std::panic;
use std::sync::atomic::{AtomicUsize, Ordering};

static CALLS: AtomicUsize = AtomicUsize::new(0);
static HANDLERS: [fn(bool) -> usize; 2] = [wrapper, inner];

#[inline(never)]
fn inner(leaves: bool) -> usize {
    if leaves {
        panic!("left");
    }
    CALLS.fetch_add(1, Ordering::SeqCst)
}

#[inline(never)]
fn wrapper(leaves: bool) -> usize {
    CALLS.store(0, Ordering::Relaxed);
    inner(leaves)
}

#[inline(never)]
fn take_turn(which: usize) -> bool {
    panic::catch_unwind(|| HANDLERS[which](which == 0)).is_ok()
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    println!("ready");
    for _ in std::io::stdin().lock().lines() {
        println!("returned={}", (0..10).filter(|turn| take_turn(turn % 2)).count());
        println!("ready");
    }
}
