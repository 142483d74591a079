//! The public face of the layer: it builds the parts, and serves requests to them.
//!
//! To add a request, give it a variant in `request.rs`, its work in `serve.rs`, and a method
//! in `handle.rs`.

mod connection;
mod handle;
mod layer;
mod parts;
mod pending;
mod request;
mod rows;
mod serve;
#[cfg(test)]
mod tests;
mod workers;

pub use connection::{ConnectOptions, Connection};
pub use handle::Handle;
pub use layer::StateLayer;
pub use pending::Pending;
pub use rows::Rows;
