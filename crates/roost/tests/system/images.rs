//! Users' images, through the command line.
