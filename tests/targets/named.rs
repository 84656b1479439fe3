// Rust functions whose arguments are captured by name. Each is called once, with known values.
use std::io::BufRead;
use std::sync::Arc;

#[allow(dead_code)]
#[derive(Clone, Copy)]
enum Tier {
    Free,
    Gold,
}

#[allow(dead_code)]
struct Customer {
    id: u32,
    name: String,
    tier: Tier,
    balance: f64,
}

#[allow(dead_code)]
struct Order {
    customer: Arc<Customer>,
    prices: Vec<i16>,
    note: &'static str,
    corner: (u8, i64),
}

// The standard library has this only since Rust 1.66.
#[inline(always)]
fn black_box<T>(value: T) -> T {
    let copy = unsafe { std::ptr::read_volatile(&value) };
    std::mem::forget(value);
    copy
}

#[inline(never)]
fn place(order: &Order, tenant: &str, sizes: &[u32], count: i32, fast: bool) -> i64 {
    black_box((order, tenant, sizes, fast));
    black_box(i64::from(count) * 2)
}

#[inline(never)]
fn greet(who: String, n: usize) -> String {
    black_box(who).repeat(n)
}

#[inline(never)]
fn crowded(a: &str, b: &str, c: &str, who: String, point: (i32, i32, i32)) {
    black_box((a, b, c, &point));
    black_box(who);
}

fn main() {
    let name = String::from("acme");
    let order = Order {
        customer: Arc::new(Customer { id: 7, name, tier: Tier::Gold, balance: 12.5 }),
        prices: vec![10, -20, 30],
        note: "fragile",
        corner: (1, -2),
    };
    let (tenant, sizes) = (String::from("north pole"), vec![4, 5]);
    println!("ready");
    for _ in std::io::stdin().lock().lines() {
        let (order, tenant, sizes) = black_box((&order, &tenant[..5], &sizes[..]));
        black_box(place(order, tenant, sizes, black_box(-3), black_box(true)));
        black_box(greet(black_box(String::from("bob")), black_box(2)));
        crowded(tenant, tenant, tenant, black_box(String::from("bob")), black_box((1, 2, 3)));
        println!("ready");
    }
}
