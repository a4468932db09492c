//! CMake and CTest.

use super::Toolchain;

pub(super) static TOOLCHAIN: Toolchain = Toolchain {
    runners: &["ctest"],
    tools: &["cmake"],
    extensions: &["c", "cc", "cpp", "h"],
    ..Toolchain::NOTHING
};
