//! A steady-state round allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use eluder_core::kernel::{Rows, Values};
use eluder_core::policy::{AnyPolicy, CLASSES, Value, per_arm};
use eluder_core::search::{Catalogue, Offer};
use eluder_core::{Cancel, random};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it hands every call to the system allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's guarantees carry over.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's guarantees carry over.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const DIM: usize = 13;

fn policies() -> [Box<dyn AnyPolicy>; 5] {
    let classes =
        [("LinUCB", 1.0), ("OFUL", 1.0), ("LinTS", 1.0), ("LinGreedy", 1.0), ("LinTS", 0.9999)];
    classes.map(|(class, discount)| {
        let ones = ["alpha", "ridge", "theta_bound", "inflation"].map(|name| (name, 1.0));
        let numbers =
            ones.into_iter().chain([("delta", 0.01), ("epsilon", 0.1), ("discount", discount)]);
        let mut arguments: Vec<_> =
            numbers.map(|(name, value)| (name, Value::Number(value))).collect();
        arguments.push(("dim", Value::Count(DIM as u64)));
        arguments.extend((class == "OFUL").then_some(("noise_sd", Value::Number(1.0))));
        CLASSES.build(class, &arguments, Some(0), &Cancel::never()).unwrap()
    })
}

/// The allocations in the second half of 6,000 rounds.
fn steady(mut round: impl FnMut(usize)) -> usize {
    (0..3000).for_each(&mut round);
    let before = ALLOCATIONS.get();
    (3000..6000).for_each(&mut round);
    ALLOCATIONS.get() - before
}

#[test]
fn a_round_allocates_nothing() {
    let (mut values, cancel) = (vec![0.0; 3000 * DIM], &Cancel::never());
    random::fill_normal(&mut random::seeded(0), &mut values);
    for len in [10, 200, 3000] {
        let rows = Rows::doubles("actions", &values[..len * DIM], DIM);
        let catalogue = Catalogue::new(&rows, cancel).unwrap();
        for actions in [Offer::Rows(rows), Offer::Catalogue(&catalogue)] {
            for mut policy in policies() {
                let round = |round: usize| {
                    let row = policy.choose(&actions, cancel).unwrap();
                    policy.observe(&actions, row, values[row * DIM] + values[round]).unwrap();
                };
                // A pruned search may measure all widths anew, with two buffers, each time the data grow by a
                // sixteenth. That is at most 12 times in a doubling.
                let is_pruned = len == 3000 && matches!(actions, Offer::Catalogue(_));
                assert!(steady(round) <= if is_pruned { 24 } else { 0 }, "{len} rows");
            }
        }
    }
    for (arms, template) in
        [3, 20].into_iter().flat_map(|arms| policies().map(|policy| (arms, policy)))
    {
        let mut policy = per_arm(&*template, arms, true).unwrap();
        let round = |round: usize| {
            let context =
                &Offer::Context(Rows::vector("context", Values::Double(&values[round..][..DIM])));
            policy.choose(context, cancel).unwrap();
            policy.observe(context, round % arms, values[round]).unwrap();
        };
        assert_eq!(steady(round), 0, "{arms} arms");
    }
}
