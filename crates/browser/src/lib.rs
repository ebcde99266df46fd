//! Drives Chromium for an agent, and keeps its secrets from that agent.
