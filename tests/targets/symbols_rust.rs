// Rust names in the forms that people type.
struct Table(usize);

trait Store {
    fn put(&self, key: usize) -> usize;
}

impl Table {
    #[inline(never)]
    fn get(&self, key: usize) -> usize {
        self.0 + key
    }
}

impl Store for Table {
    #[inline(never)]
    fn put(&self, key: usize) -> usize {
        self.0 * key
    }
}

fn main() {
    let count = std::env::args().count();
    println!("{}", Table(count).get(count) + Table(count).put(count));
}
