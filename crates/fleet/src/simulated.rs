//! Nodes that run nothing.
