//! The empty base that imported images lie on.
