//! Finding Hermes, setup and uninstall.
