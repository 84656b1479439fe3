//! Two exported functions with the same code, which the compiler merges.

#[inline(never)]
#[no_mangle]
pub fn work(number: usize) -> usize {
    number * 3 + 1
}

#[inline(never)]
#[no_mangle]
pub fn other(number: usize) -> usize {
    number * 3 + 1
}

fn main() {
    let count = std::env::args().count();
    println!("{}", work(count) + other(count + 1));
}
