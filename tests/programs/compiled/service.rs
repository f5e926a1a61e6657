//! Prints the milliseconds that each of its functions took, as JSON.

use std::sync::mpsc::{channel, Receiver, Sender};
use std::time::{Duration, Instant};

struct Store<T>(T);

impl<T: Copy + std::ops::BitXor<Output = T>> Store<T> {
    #[inline(never)]
    fn hot(&mut self, length: Duration) -> Duration {
        let start = Instant::now();
        while start.elapsed() < length {
            for _ in 0..10_000 {
                // Debian 12's rustc has no std::hint::black_box.
                self.0 = unsafe { std::ptr::read_volatile(&self.0) } ^ self.0;
            }
        }
        start.elapsed()
    }
}

#[inline(never)]
fn wait<T>(orders: &Sender<()>, results: &Receiver<T>) -> (T, Duration) {
    let start = Instant::now();
    orders.send(()).unwrap();
    (results.recv().unwrap(), start.elapsed())
}

fn main() {
    let (sender, results) = channel();
    let (orders, inbox) = channel();
    let worker = std::thread::spawn(move || {
        inbox.recv().unwrap();
        let took = Store(1u64).hot(Duration::from_millis(200));
        sender.send(took).unwrap();
    });
    let (hot, waited) = wait(&orders, &results);
    worker.join().unwrap();
    println!(
        r#"{{"hot": {}, "wait": {}}}"#,
        hot.as_millis(),
        waited.as_millis()
    );
}
