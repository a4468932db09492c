//! What one family of build tools needs from the user's machine.

use std::io;

use crate::Provision;

/// The sandbox knows no tool by itself: [`Host::tools`](crate::Host::tools) lists them.
pub struct Tool {
    /// The user's variables that commands get, unless one holds a login. `NAME_*` is a prefix.
    pub variables: &'static [&'static str],
    /// Variables that name a registry or a mirror, in capitals. They pass only with the network.
    pub mirrors: &'static [&'static str],
    /// A version manager's variable, and its default under the home folder. The folder is readable,
    /// and the variable is set, since the sandbox has another home.
    pub managers: &'static [(&'static str, &'static str)],
    /// Variables that name an installation or trusted certificates. They are passed on, and granted.
    pub pointers: &'static [&'static str],
    /// Readable paths under the home folder.
    pub in_home: &'static [&'static str],
    /// How the names of its readable folders in `/etc` begin.
    pub in_etc: &'static [&'static str],
    /// Whatever else it takes. This runs before every command, in any project, so it must be quick.
    pub provide: fn(&mut Provision<'_, '_>) -> io::Result<()>,
}

impl Tool {
    pub const NEEDS_NOTHING: Self = Self {
        variables: &[],
        mirrors: &[],
        managers: &[],
        pointers: &[],
        in_home: &[],
        in_etc: &[],
        provide: |_| Ok(()),
    };
}

/// What belongs to no one language.
pub(crate) static COMMON: Tool = Tool {
    variables: &[
        "AR",
        "CC",
        "CFLAGS",
        "CI",
        "CPATH",
        "CPPFLAGS",
        "CXX",
        "CXXFLAGS",
        "DEVELOPER_DIR",
        "LANG",
        "LANGUAGE",
        "LC_*",
        "LDFLAGS",
        "LD_LIBRARY_PATH",
        "LIBRARY_PATH",
        "LOGNAME",
        "PATH",
        "PKG_CONFIG_PATH",
        "SDKROOT",
        "SHELL",
        "TZ",
        "USER",
    ],
    mirrors: &["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"],
    managers: &[("ASDF_DATA_DIR", ".asdf"), ("MISE_DATA_DIR", ".local/share/mise")],
    pointers: &[
        "CONDA_PREFIX",
        "CURL_CA_BUNDLE",
        "GIT_SSL_CAINFO",
        "SSL_CERT_DIR",
        "SSL_CERT_FILE",
    ],
    in_home: &[".tool-versions"],
    in_etc: &["ld-musl", "perl"],
    ..Tool::NEEDS_NOTHING
};
