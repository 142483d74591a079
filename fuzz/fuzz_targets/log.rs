#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| hermes_sidecar::fuzzing::check_log(data));
