//! Real servers' routers, links and PostgreSQL, with simulated nodes. The test plays the server.

mod access;
mod leases;
mod placement;
mod rig;
