//! Makes many nodes look like one: membership, leases, placement and routing.
