//! As it is loaded, the allocator turns off Linux's huge pages for the whole process. That suits the command. But it would
//! slow the other libraries of a program that only imports the package, so there it is undone.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};

static WERE_ON: AtomicBool = AtomicBool::new(false);

// SAFETY: the loader calls what is in this section with nothing else set up, and `note` needs nothing. The allocator's own
// entry has the later number 101.
#[unsafe(link_section = ".init_array.00099")]
#[used]
static BEFORE_THE_ALLOCATOR: extern "C" fn() = note;

extern "C" fn note() {
    WERE_ON.store(control(libc::PR_GET_THP_DISABLE, 0) == 0, Ordering::Relaxed);
}

/// Does nothing if they were off before this library came.
pub(crate) fn allow(are_allowed: bool) {
    if WERE_ON.load(Ordering::Relaxed) {
        control(libc::PR_SET_THP_DISABLE, (!are_allowed).into());
    }
}

fn control(option: libc::c_int, value: libc::c_ulong) -> libc::c_int {
    const UNUSED: libc::c_ulong = 0;
    // SAFETY: the two options only read or set a flag of the process, and take no pointer.
    unsafe { libc::prctl(option, value, UNUSED, UNUSED, UNUSED) }
}
