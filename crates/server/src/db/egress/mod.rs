//! Queries for rules, requests, secrets and spending.
