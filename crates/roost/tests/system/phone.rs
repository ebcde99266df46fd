//! Getting in from a phone: pairing, HTTPS, push and previews.
