//! The stock images.
