//! Async functions. Each line makes N calls of one kind, and tells what they truly took:
//!
//!   small N, large N   calls that run for 4 ms, are suspended for 6 ms, and then run for 4 ms more
//!                      on another thread. Each is made 20 ms before it is first polled
//!   drop N             calls of small() that are dropped while they are suspended
//!   cancel N           calls of impatient(), which drops a small() after one poll
//!   hang N             or that are never polled again
//!   panic N            calls of failing(), which panic
//!   child N            calls of parent(), which awaits child(). That is like small(), but inlined
//!   child-drop N, child-hang N, child-panic N   the same, ended like those above
//!   mixed N            calls of mixed(), which awaits inlined functions in several ways
//!   select N           calls of select(), which polls branch() from a switch in a loop, as tokio::select! does
use std::future::{poll_fn, Future};
use std::pin::{pin, Pin};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{hint::black_box, panic::catch_unwind, thread};

static TOTAL_NS: AtomicU64 = AtomicU64::new(0);
static RUNNING_NS: AtomicU64 = AtomicU64::new(0);

struct Wait(bool);

impl Future for Wait {
    type Output = ();
    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) {
            Poll::Ready(())
        } else {
            context.waker().wake_by_ref();
            Poll::Pending
        }
    }
}

fn work(ms: u64) {
    let began = Instant::now();
    thread::sleep(Duration::from_millis(ms));
    RUNNING_NS.fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
}

async fn small(ms: u64, tenant: String) -> u64 {
    let began = Instant::now();
    work(ms);
    Wait(false).await; // the await of small()
    work(ms);
    TOTAL_NS.fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
    tenant.len() as u64
}

/// Its result is returned through a pointer, which comes before the future's.
async fn large(ms: u64) -> [u64; 5] {
    let began = Instant::now();
    work(ms);
    Wait(false).await;
    work(ms);
    TOTAL_NS.fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
    [ms; 5]
}

/// It has the drop of small() inlined, and all of inner().
async fn impatient(ms: u64) {
    let mut future = pin!(small(ms, String::from("cancelled")));
    poll_fn(|context| {
        let erased: Pin<&mut (dyn Future<Output = u64> + Send)> = black_box(future.as_mut());
        Poll::Ready(erased.poll(context).is_ready())
    })
    .await;
    inner(ms).await;
}

async fn inner(ms: u64) {
    work(ms);
    Wait(false).await;
}

/// It has nothing to drop, so no probe on a drop ends its call.
async fn failing(ms: u64) {
    assert!(ms == 0);
    Wait(false).await;
}

async fn child(ms: u64, tenant: String) -> u64 {
    let began = Instant::now();
    work(ms);
    Wait(false).await; // the await of child()
    assert!(ms > 0);
    work(ms);
    TOTAL_NS.fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
    tenant.len() as u64
}

/// It takes 20 ms of its own before and after child().
async fn parent(ms: u64, tenant: String) -> u64 {
    thread::sleep(Duration::from_millis(20));
    let length = child(ms, tenant).await;
    thread::sleep(Duration::from_millis(20));
    length
}

async fn looped(number: u64) -> u64 {
    if number % 2 == 1 {
        Wait(false).await;
    }
    black_box(number)
}

async fn generic<T: ToString>(value: T) -> usize {
    Wait(false).await;
    value.to_string().len()
}

async fn winner() {
    Wait(false).await;
}

async fn loser(name: String) {
    Wait(false).await;
    Wait(false).await;
    black_box(name);
}

async fn immediate(number: u64) -> usize {
    black_box(number).to_string().len()
}

/// Its future never leaves its caller's frame, so the compiler keeps no state for it in memory.
async fn dissolved(number: u64) -> usize {
    Wait(false).await;
    black_box(number).to_string().len()
}

fn spin(number: u64) -> usize {
    let mut future = pin!(dissolved(number));
    loop {
        if let Poll::Ready(length) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return length;
        }
    }
}

/// Like dissolved(), but it also has a body of its own.
async fn partly(number: u64) -> usize {
    Wait(false).await;
    black_box(number).to_string().len() + 1
}

fn spin_partly(number: u64) -> usize {
    drop(black_box::<Pin<Box<dyn Future<Output = usize>>>>(Box::pin(partly(number))));
    let mut future = pin!(partly(number));
    loop {
        if let Poll::Ready(length) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return length;
        }
    }
}

/// Completes looped() 3 times, generic() twice, and immediate() and winner() once. Drops loser().
async fn mixed(rounds: u64) -> usize {
    for number in 0..rounds {
        looped(number).await;
    }
    let length = generic(rounds).await + generic("text").await + immediate(rounds).await;
    let (mut first, mut second) = (pin!(loser(length.to_string())), pin!(winner()));
    poll_fn(|context| match first.as_mut().poll(context) {
        Poll::Pending => second.as_mut().poll(context),
        ready => ready,
    })
    .await;
    length + spin(rounds) + spin_partly(rounds)
}

async fn branch() {
    work(0);
    Wait(false).await;
    work(1);
}

/// The jump to each case is far from where the loop has loaded its table.
async fn select() {
    let mut future = pin!(branch());
    poll_fn(|context| {
        for turn in 0..black_box(5u32) {
            unsafe { std::arch::asm!(".rept 300", "nop", ".endr") };
            match turn {
                0 => thread::yield_now(),
                1 => drop(black_box(Instant::now())),
                2 => drop(black_box(thread::current())),
                3 if future.as_mut().poll(context).is_ready() => return Poll::Ready(()),
                _ => {}
            }
        }
        Poll::Pending
    })
    .await
}

fn call<T>(kind: &str, future: Pin<Box<dyn Future<Output = T> + Send>>) {
    let mut future = black_box(future);
    let mut poll = || black_box(future.as_mut().poll(&mut Context::from_waker(Waker::noop()))).is_ready();
    thread::sleep(Duration::from_millis(20));
    poll();
    match kind.trim_start_matches("child-") {
        "drop" => {}
        "hang" => std::mem::forget(future),
        _ => loop {
            thread::sleep(Duration::from_millis(6));
            if thread::scope(|scope| scope.spawn(&mut poll).join().unwrap()) {
                break;
            }
        },
    }
}

fn main() {
    println!("ready");
    for line in std::io::stdin().lines() {
        let line = line.unwrap();
        let (kind, count) = line.split_once(' ').unwrap();
        for number in 0..count.parse().unwrap() {
            let tenant = format!("tenant{}", number % 2);
            match kind {
                "panic" => drop(catch_unwind(|| call(kind, Box::pin(failing(black_box(4)))))),
                "large" => call(kind, Box::pin(large(black_box(4)))),
                "cancel" => call(kind, Box::pin(impatient(black_box(4)))),
                "mixed" => call(kind, Box::pin(mixed(black_box(3)))),
                "select" => call(kind, Box::pin(select())),
                _ if kind.starts_with("child") => {
                    let ms = black_box(if kind == "child-panic" { 0 } else { 4 });
                    drop(catch_unwind(|| call(kind, Box::pin(parent(ms, tenant)))))
                }
                _ => call(kind, Box::pin(small(black_box(4), tenant))),
            }
        }
        println!("total_ns={}", TOTAL_NS.swap(0, Relaxed));
        println!("running_ns={}\nready", RUNNING_NS.swap(0, Relaxed));
    }
}
