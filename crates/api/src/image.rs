//! Users' images.
