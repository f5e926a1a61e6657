//! Spends its time in a function whose name Rust mangles.

mod engine {
    use std::time::{Duration, Instant};

    #[inline(never)]
    pub fn churn(length: Duration) {
        let start = Instant::now();
        while start.elapsed() < length {}
    }
}

fn main() {
    engine::churn(std::time::Duration::from_millis(300));
}
