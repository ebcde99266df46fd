//! Keeps the changed blocks of disks in a bucket.
