//! The C boundary between a plugin and its host. Only bytes cross it, so the two need not share a
//! compiler version or an allocator.
//!
//! A plugin exports two functions. [`VERSION_SYMBOL`] never changes, and the host calls
//! [`TRACE_SYMBOL`] only if the versions agree. The request is a [`Request`](crate::Request),
//! and the reply a `Result<Definition>`, both in CBOR.

use std::{ffi::c_void, panic, sync::Mutex};

use crate::{Definition, Error, Mdp, Result, respond};

/// The version of the entry points and of the messages that they exchange.
pub const VERSION: u32 = 1;
/// The name of the [`VersionFn`].
pub const VERSION_SYMBOL: &str = "costate_abi_version";
/// The name of the [`TraceFn`].
pub const TRACE_SYMBOL: &str = "costate_trace";

/// Returns the plugin's [`VERSION`].
pub type VersionFn = unsafe extern "C" fn() -> u32;
/// Reads `len` bytes of request, and calls `reply` once with `host` and the bytes of the reply.
pub type TraceFn =
    unsafe extern "C" fn(request: *const u8, len: usize, host: *mut c_void, reply: ReplyFn);
/// Receives a reply, which is valid only during the call.
pub type ReplyFn = unsafe extern "C" fn(host: *mut c_void, bytes: *const u8, len: usize);

/// Makes a `cdylib` crate a Costate plugin for the given [`Mdp`]. Use it once per library.
#[macro_export]
macro_rules! export {
    ($model:ty) => {
        #[allow(unsafe_code)]
        const _: () = {
            #[unsafe(no_mangle)]
            extern "C" fn costate_abi_version() -> u32 {
                $crate::abi::VERSION
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn costate_trace(
                request: *const u8,
                len: usize,
                host: *mut ::std::ffi::c_void,
                reply: $crate::abi::ReplyFn,
            ) {
                // SAFETY: the host passes `len` readable bytes that outlive this call.
                let request = unsafe { ::std::slice::from_raw_parts(request, len) };
                let bytes = $crate::abi::answer::<$model>(request);
                // SAFETY: `host` goes back as it came, and `bytes` outlives the call.
                unsafe { reply(host, bytes.as_ptr(), bytes.len()) }
            }
        };
    };
}

/// The safe body of the entry point that [`export!`] writes. A panic becomes an error reply.
pub fn answer<M: Mdp>(request: &[u8]) -> Vec<u8> {
    static PANIC: Mutex<String> = Mutex::new(String::new());
    panic::set_hook(Box::new(|info| {
        if let Ok(mut message) = PANIC.lock() {
            *message = info.to_string().replacen(":\n", ": ", 1);
        }
    }));
    let reply =
        panic::catch_unwind(|| respond::<M>(&ciborium::from_reader(request).map_err(Error::new)?));
    encode_reply(&reply.unwrap_or_else(|_| {
        let message = PANIC.lock().map(|message| message.clone()).unwrap_or_default();
        Err(Error::new(format_args!("the model {message}")))
    }))
}

fn encode_reply(reply: &Result<Definition>) -> Vec<u8> {
    let mut bytes = Vec::new();
    ciborium::into_writer(reply, &mut bytes).expect("writing to memory cannot fail");
    bytes
}

/// Reads a reply, and checks the definition in it.
pub fn decode_reply(bytes: &[u8]) -> Result<Definition> {
    let reply: Result<Definition> = ciborium::from_reader(bytes)
        .map_err(|error| Error::new(format_args!("the plugin's reply is malformed: {error}")))?;
    reply?.validated()
}
