//! Two like futures. With panic=abort, rustc merges their drops in the future that awaits them.
use std::future::Future;
use std::hint::black_box;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

struct Wait(bool);

impl Future for Wait {
    type Output = ();
    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

async fn first(number: u64) -> usize {
    let text = number.to_string();
    Wait(false).await;
    black_box(text.len())
}

async fn second(number: u64) -> usize {
    let text = number.to_string();
    Wait(false).await;
    black_box(text.len() + 1)
}

async fn both(number: u64) -> usize {
    let mut sum = number as usize;
    if number % 3 == 1 {
        sum += Box::pin(first(number)).await;
    }
    sum + Box::pin(second(sum as u64)).await
}

fn main() {
    println!("ready");
    for _ in std::io::stdin().lines() {
        let mut future: Pin<Box<dyn Future<Output = usize>>> = black_box(Box::pin(both(black_box(1))));
        for _ in 0..black_box(2) {
            let _ = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        }
        drop(future);
        println!("ready");
    }
}
