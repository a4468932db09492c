//! .NET.

use super::Toolchain;

pub(super) static TOOLCHAIN: Toolchain =
    Toolchain { tools: &["dotnet"], extensions: &["cs"], ..Toolchain::NOTHING };
