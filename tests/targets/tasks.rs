//! Async functions. Each line makes N calls of one kind, and tells what they truly took:
//!
//!   small N, large N   calls that run for 4 ms, are suspended for 6 ms, and then run for 4 ms more
//!                      on another thread. Each is made 20 ms before it is first polled
//!   drop N             calls of small() that are dropped while they are suspended
//!   cancel N           calls of impatient(), which drops a small() after one poll
//!   hang N             or that are never polled again
//!   panic N            calls of failing(), which panic
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{future::Future, hint::black_box, panic::catch_unwind, pin::Pin, thread};

static TOTAL_NS: AtomicU64 = AtomicU64::new(0);
static RUNNING_NS: AtomicU64 = AtomicU64::new(0);

struct Wait(bool);

impl Future for Wait {
    type Output = ();
    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) {
            Poll::Ready(())
        } else {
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
    let mut future = std::pin::pin!(small(ms, String::from("cancelled")));
    std::future::poll_fn(|context| {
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

fn call<T>(kind: &str, future: Pin<Box<dyn Future<Output = T> + Send>>) {
    let mut future = black_box(future);
    let mut poll = || black_box(future.as_mut().poll(&mut Context::from_waker(Waker::noop()))).is_ready();
    thread::sleep(Duration::from_millis(20));
    poll();
    match kind {
        "drop" => {}
        "hang" => std::mem::forget(future),
        _ => {
            thread::sleep(Duration::from_millis(6));
            assert!(thread::scope(|scope| scope.spawn(poll).join().unwrap()));
        }
    }
}

fn main() {
    println!("ready");
    for line in std::io::stdin().lines() {
        let line = line.unwrap();
        let (kind, count) = line.split_once(' ').unwrap();
        for number in 0..count.parse().unwrap() {
            match kind {
                "panic" => drop(catch_unwind(|| call(kind, Box::pin(failing(black_box(4)))))),
                "large" => call(kind, Box::pin(large(black_box(4)))),
                "cancel" => call(kind, Box::pin(impatient(black_box(4)))),
                _ => call(kind, Box::pin(small(black_box(4), format!("tenant{}", number % 2)))),
            }
        }
        println!("total_ns={}", TOTAL_NS.swap(0, Relaxed));
        println!("running_ns={}\nready", RUNNING_NS.swap(0, Relaxed));
    }
}
