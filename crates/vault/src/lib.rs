//! Logins, cards and one-time codes: their encryption, sites, imports and exports.
