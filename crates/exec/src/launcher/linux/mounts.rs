//! Builds the full tier's file system: an empty root, with only the plan's paths mounted into it.
//!
//! What is not granted does not exist there. That also covers the sockets of outside services, and
//! suits tools that look for optional files and give up on "permission denied".

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, mkdirat, openat, openat2, symlinkat};
use rustix::io::Errno;
use rustix::mount::{
    self, FsMountFlags, FsOpenFlags, MountAttrFlags, MountPropagationFlags, MoveMountFlags,
    OpenTreeFlags, UnmountFlags,
};

use super::{checked, is_folder, open_exactly};
use crate::outcome::During;
use crate::plan::{self, Access, Rule};

const DEVICES: [&str; 6] =
    ["/dev/full", "/dev/null", "/dev/random", "/dev/tty", "/dev/urandom", "/dev/zero"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
];
/// Shown in place of hidden files. A regular file, since git refuses to diff a device.
const EMPTY_FILE: &str = "/dev/.empty";
const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

#[derive(Clone, Copy, PartialEq)]
enum Writable {
    Yes,
    No,
}

pub(super) struct NewRoot {
    top: OwnedFd,
    /// Empty folders in place of hidden ones, to be made read-only once all is mounted.
    covers: Vec<OwnedFd>,
}

impl NewRoot {
    /// Mounts the devices, and the rules that are known before the command is.
    pub(super) fn begin(rules: &[Rule]) -> io::Result<Self> {
        // The system's unmounts still reach us, so a waiting launcher keeps no disk busy.
        set_propagation(MountPropagationFlags::DOWNSTREAM)?;
        let mut root = Self::create().during("mounting a new root")?;
        root.add_devices().during("mounting /dev")?;
        root.add_processes().during("mounting /proc")?;
        root.apply_all(rules)?;
        Ok(root)
    }

    /// Mounts the remaining rules, and makes the result this process's whole file system.
    pub(super) fn finish(mut self, rules: &[Rule]) -> io::Result<()> {
        set_propagation(MountPropagationFlags::PRIVATE)?;
        self.apply_all(rules)?;
        self.enter().during("entering the new root")
    }

    /// The new root lies over the old, where absolute paths do not see it until [`Self::enter`].
    fn create() -> io::Result<Self> {
        let top = new_file_system("tmpfs", &[("mode", "755")])?;
        attach(&top, &openat(CWD, "/", HANDLE, Mode::empty())?)?;
        Ok(Self { top, covers: Vec::new() })
    }

    fn add_devices(&self) -> io::Result<()> {
        for device in DEVICES.map(Path::new) {
            // Data can still be written; the device's mode and owner cannot.
            self.bind(device, device, Writable::No)?;
        }
        for (link, target) in DEVICE_LINKS {
            self.link(Path::new(link), Path::new(target))?;
        }
        self.make_file(Path::new(EMPTY_FILE))?;
        let terminals = new_file_system("devpts", &[("ptmxmode", "666")])?;
        attach(&terminals, &self.make_folder(Path::new("/dev/pts"))?)?;
        attach(&new_file_system("tmpfs", &[])?, &self.make_folder(Path::new("/dev/shm"))?)
    }

    /// Read-only, because root needs no capability to write most of `/proc/sys`.
    fn add_processes(&self) -> io::Result<()> {
        let processes = new_file_system("proc", &[])?;
        make_read_only(&processes, 0)?;
        attach(&processes, &self.make_folder(Path::new("/proc"))?)
    }

    fn apply_all(&mut self, rules: &[Rule]) -> io::Result<()> {
        rules.iter().try_for_each(|rule| {
            self.apply(rule, rules).during(format_args!("mounting {}", rule.path.display()))
        })
    }

    fn apply(&mut self, rule: &Rule, rules: &[Rule]) -> io::Result<()> {
        let path = &rule.path;
        match &rule.access {
            Access::Read => self.bind(path, path, Writable::No),
            Access::Write => self.bind_writable(path, path, rules),
            Access::Redirected(source) => self.bind_writable(source, path, rules),
            Access::Replaced(source) => self.bind(source, path, Writable::No),
            Access::Overlaid { layers, work, is_needed } => self
                .overlay(layers, path, work)
                .or_else(|it| if *is_needed { Err(it) } else { Ok(()) }),
            Access::Link(target) => self.link(path, target),
            Access::Hidden => self.hide(path),
        }
    }

    fn bind(&self, source: &Path, path: &Path, writable: Writable) -> io::Result<()> {
        let Some(source) = open_exactly(source)? else { return Ok(()) };
        let place =
            if is_folder(&source)? { self.make_folder(path)? } else { self.make_file(path)? };
        attach(&copy_of(&source, writable)?, &place)
    }

    /// Binds a writable folder so that the folders leading to its inner rules cannot be renamed,
    /// which would let the next command find a secret under a new name.
    fn bind_writable(&self, source: &Path, path: &Path, rules: &[Rule]) -> io::Result<()> {
        let pinned = plan::folders_on_the_way(rules, path);
        if !pinned.is_empty() {
            // A mount point cannot be renamed. These are on a first copy that the second one covers,
            // because files could not be renamed or linked across a visible one either.
            self.bind(source, path, Writable::Yes)?;
            let any_empty_folder = self.open(Path::new("/dev/shm"))?;
            for folder in pinned.into_iter().rev() {
                let pin =
                    mount::open_tree(&any_empty_folder, "", CLONE - OpenTreeFlags::AT_RECURSIVE)?;
                attach(&pin, &self.make_folder(folder)?)?;
            }
        }
        self.bind(source, path, Writable::Yes)
    }

    fn overlay(&self, layers: &[OsString], upper: &Path, work: &Path) -> io::Result<()> {
        let place = self.make_folder(upper)?;
        std::fs::create_dir(work)?;
        let open = |path| open_exactly(path)?.ok_or(io::Error::from(Errno::NOENT));
        let layers: Vec<_> =
            layers.iter().map(|it| open(it.as_ref())).collect::<io::Result<_>>()?;
        let handles = [open(upper)?, open(work)?];
        // By handle, so that no link is followed and no character of a path needs escaping.
        let name = |handle: &OwnedFd| format!("/proc/self/fd/{}", handle.as_raw_fd());
        let [upper, work] = handles.each_ref().map(name);
        let lower = Vec::from_iter(layers.iter().map(name)).join(":");
        // Unless it is volatile, unmounting waits until the whole file system is on the disk.
        let flags = [("userxattr", ""), ("volatile", "")];
        let folders = [("lowerdir", &*lower), ("upperdir", &upper), ("workdir", &work)];
        attach(&new_file_system("overlay", &[&flags[..], &folders].concat())?, &place)
    }

    fn hide(&mut self, path: &Path) -> io::Result<()> {
        let place = match self.open(path) {
            Err(Errno::NOENT) => return Ok(()),
            other => other?,
        };
        if !is_folder(&place)? {
            return attach(&copy_of(&self.open(Path::new(EMPTY_FILE))?, Writable::No)?, &place);
        }
        let cover = new_file_system("tmpfs", &[("mode", "755")])?;
        attach(&cover, &place)?;
        self.covers.push(cover);
        Ok(())
    }

    fn link(&self, path: &Path, target: &Path) -> io::Result<()> {
        let (folder, name) = self.make_parent(path)?;
        Ok(unless_present(symlinkat(target, folder, name))?)
    }

    fn enter(self) -> io::Result<()> {
        self.covers.iter().chain([&self.top]).try_for_each(|mount| make_read_only(mount, 0))?;
        rustix::process::fchdir(&self.top)?;
        // This stacks the old root on the new, from where it can be taken away.
        rustix::process::pivot_root(".", ".")?;
        mount::unmount(".", UnmountFlags::DETACH)?;
        Ok(rustix::process::chdir("/")?)
    }

    /// Follows no link: earlier commands have written to some of these folders.
    fn open(&self, path: &Path) -> rustix::io::Result<OwnedFd> {
        openat2(
            &self.top,
            path,
            HANDLE,
            Mode::empty(),
            ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS,
        )
    }

    fn make_folder(&self, path: &Path) -> io::Result<OwnedFd> {
        self.open_or_make(path, |folder, name| mkdirat(folder, name, Mode::from_raw_mode(0o755)))
    }

    fn make_file(&self, path: &Path) -> io::Result<OwnedFd> {
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        self.open_or_make(path, |folder, name| {
            openat(folder, name, flags, Mode::from_raw_mode(0o644)).map(drop)
        })
    }

    fn open_or_make(
        &self,
        path: &Path,
        make: impl Fn(&OwnedFd, &Path) -> rustix::io::Result<()>,
    ) -> io::Result<OwnedFd> {
        match self.open(path) {
            Err(Errno::NOENT) => {
                let (folder, name) = self.make_parent(path)?;
                unless_present(make(&folder, name))?;
                Ok(self.open(path)?)
            }
            other => Ok(other?),
        }
    }

    fn make_parent<'p>(&self, path: &'p Path) -> io::Result<(OwnedFd, &'p Path)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        Ok((self.make_folder(parent)?, Path::new(name)))
    }
}

fn set_propagation(kind: MountPropagationFlags) -> io::Result<()> {
    mount::mount_change("/", kind | MountPropagationFlags::REC)
        .during("detaching from the system's mounts")
}

const CLONE: OpenTreeFlags = OpenTreeFlags::OPEN_TREE_CLONE
    .union(OpenTreeFlags::OPEN_TREE_CLOEXEC)
    .union(OpenTreeFlags::AT_EMPTY_PATH)
    .union(OpenTreeFlags::AT_RECURSIVE);

/// An unattached bind mount of `source` and all that is mounted inside it.
fn copy_of(source: &OwnedFd, writable: Writable) -> io::Result<OwnedFd> {
    let copy = mount::open_tree(source, "", CLONE)?;
    if writable == Writable::No {
        make_read_only(&copy, libc::AT_RECURSIVE)?;
    }
    Ok(copy)
}

fn new_file_system(kind: &str, options: &[(&str, &str)]) -> io::Result<OwnedFd> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for &(name, value) in options {
        match value {
            "" => mount::fsconfig_set_flag(&context, name)?,
            _ => mount::fsconfig_set_string(&context, name, value)?,
        }
    }
    mount::fsconfig_create(&context)?;
    Ok(mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_NOSUID)?)
}

fn attach(mount: &OwnedFd, place: &OwnedFd) -> io::Result<()> {
    let by_handle =
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(mount, "", place, "", by_handle)?)
}

#[allow(unsafe_code)]
fn make_read_only(mount: &OwnedFd, flags: libc::c_int) -> io::Result<()> {
    // The fields of `struct mount_attr`: set, clear, propagation and user namespace.
    let change: [u64; 4] = [MountAttrFlags::MOUNT_ATTR_RDONLY.bits().into(), 0, 0, 0];
    let (fd, flags) = (mount.as_raw_fd(), flags | libc::AT_EMPTY_PATH);
    // SAFETY: the kernel only reads the path and the given size of `change`, which outlive the call.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            fd,
            c"".as_ptr(),
            flags,
            change.as_ptr(),
            size_of_val(&change),
        )
    };
    checked(result).map(drop)
}

fn unless_present(result: rustix::io::Result<()>) -> rustix::io::Result<()> {
    result.or_else(|error| if error == Errno::EXIST { Ok(()) } else { Err(error) })
}
