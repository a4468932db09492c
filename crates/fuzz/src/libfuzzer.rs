//! What `tools/fuzz` does with a target: hands it to libFuzzer, in the current folder.
#![allow(unsafe_code, reason = "libFuzzer's interface is C")]
#![expect(clippy::expect_used, reason = "this is a test's set-up")]

use std::ffi::{CString, c_char, c_int};
use std::fmt::Write;
use std::{env, fs, panic, process, ptr};

use crate::Inputs;

unsafe extern "C" {
    fn LLVMFuzzerRunDriver(
        argc: *mut c_int,
        argv: *mut *const *const c_char,
        callback: unsafe extern "C" fn(*const u8, usize) -> c_int,
    ) -> c_int;
}

thread_local! {
    static PROPERTY: std::cell::Cell<fn(&[u8])> = const { std::cell::Cell::new(|_| {}) };
}

/// Fuzzes with the options in `LIBFUZZER_OPTIONS`, and ends the process.
///
/// Being inline, it is compiled only into its callers, so other builds link without libFuzzer.
#[inline(always)]
pub fn run(property: fn(&[u8]), inputs: &Inputs) -> ! {
    let arguments = prepare(property, inputs);
    let pointers = arguments.iter().map(|argument| argument.as_ptr());
    let pointers: Vec<_> = pointers.chain([ptr::null()]).collect();
    let (mut argc, mut argv) = (arguments.len() as c_int, pointers.as_ptr());
    // SAFETY: `argv` is `argc` C strings and a null pointer, all of which outlive the call.
    process::exit(unsafe { LLVMFuzzerRunDriver(&mut argc, &mut argv, try_input) })
}

/// Writes the seeds and the dictionary, and returns libFuzzer's command line.
fn prepare(property: fn(&[u8]), inputs: &Inputs) -> Vec<CString> {
    PROPERTY.set(property);
    // libFuzzer saves the input when the process aborts.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |failure| {
        report(failure);
        process::abort();
    }));

    fs::create_dir_all("corpus").expect("cannot make the corpus folder");
    for (number, seed) in inputs.seeds.iter().enumerate() {
        fs::write(format!("corpus/seed-{number}"), seed).expect("cannot write a seed");
    }
    let mut dictionary = String::new();
    for word in inputs.words {
        let escaped: String = word.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
        let _ = writeln!(dictionary, "\"{escaped}\"");
    }
    fs::write("dictionary", dictionary).expect("cannot write the dictionary");

    let options = env::var("LIBFUZZER_OPTIONS").unwrap_or_default();
    let arguments = ["fuzz", "corpus", "-dict=dictionary"].into_iter();
    arguments.chain(options.split_whitespace()).filter_map(|word| CString::new(word).ok()).collect()
}

unsafe extern "C" fn try_input(data: *const u8, length: usize) -> c_int {
    // SAFETY: libFuzzer passes `length` readable bytes, at an address that is never null.
    PROPERTY.get()(unsafe { std::slice::from_raw_parts(data, length) });
    0
}
