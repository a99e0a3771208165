//! Has cargo embed the scenario files again when one is added, changed or removed.

fn main() {
    println!("cargo::rerun-if-changed=scenarios");
}
