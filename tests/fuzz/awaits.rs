//! For fuzz_dwarf: async functions, one inlined into the other, without the library's large DWARF.
#![no_std]
use core::task::{Context, Poll};
use core::{future::Future, pin::Pin};

extern "C" {
    fn is_ready(ticket: u64) -> bool;
    fn cancel(ticket: u64);
    fn spawn(task: &mut *mut dyn Future<Output = u64>);
}

struct Ticket(u64);

impl Future for Ticket {
    type Output = ();
    fn poll(self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        match unsafe { is_ready(self.0) } {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        unsafe { cancel(self.0) }
    }
}

async fn pay(amount: u64) -> u64 {
    Ticket(amount).await;
    Ticket(amount + 1).await;
    amount
}

async fn checkout(items: u64) -> u64 {
    let mut total = 0;
    for item in 0..items {
        total += pay(item).await;
    }
    total
}

#[no_mangle]
pub extern "C" fn open_shop(items: u64) {
    unsafe { spawn(&mut (&mut checkout(items) as *mut dyn Future<Output = u64>)) }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
