//! Queries for images.
