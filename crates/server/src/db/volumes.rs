//! Queries for volumes.
