//! A plugin from a later SDK, whose other entry points must not be called.

#![allow(unsafe_code)]

#[unsafe(no_mangle)]
extern "C" fn costate_abi_version() -> u32 {
    999
}

#[unsafe(no_mangle)]
extern "C" fn costate_trace() {
    std::process::abort();
}
