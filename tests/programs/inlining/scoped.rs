// An inlined method in a module. It is never run.
mod codec {
    pub struct Reader(pub usize);

    impl Reader {
        #[inline(always)]
        pub fn next(&mut self, value: usize) {
            unsafe { std::ptr::write_volatile(&mut self.0, value * 7) }
        }
    }
}

fn main() {
    codec::Reader(0).next(std::process::id() as usize);
}
