//! What the owner watches.
