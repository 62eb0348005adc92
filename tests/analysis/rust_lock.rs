// One thread waits for a Mutex, which the other holds while it waits on a condition.
use std::sync::{Condvar, Mutex};
use std::time::Duration;

static WANTED: Mutex<()> = Mutex::new(());

fn take() {
    drop(WANTED.lock());
}

// Whether the thread of that name sleeps, which it can do only on the lock.
fn sleeps(name: &str) -> bool {
    std::fs::read_dir("/proc/self/task").unwrap().any(|task| {
        let status = std::fs::read_to_string(task.unwrap().path().join("stat")).unwrap();
        status.contains(&format!("({name}) S"))
    })
}

fn main() {
    let held = WANTED.lock();
    let taker = std::thread::Builder::new().name("taker".into()).spawn(take).unwrap();
    let (other, never) = (Mutex::new(()), Condvar::new());
    loop {
        let was_asleep = sleeps("taker");
        drop(never.wait_timeout(other.lock().unwrap(), Duration::from_millis(20)));
        if was_asleep && sleeps("taker") {
            break;
        }
    }
    drop(held);
    taker.join().unwrap();
}
