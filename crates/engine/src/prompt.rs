//! The parts of a prompt that several roles share.

pub(crate) mod instructions;
pub(crate) mod view;
