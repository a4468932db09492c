//! Reads many objects through one `git cat-file --batch` process.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::time::Duration;

use bstr::ByteSlice;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal};

use crate::git::{GitCommand, fields};
use crate::running::kill_with_children;
use crate::{Error, ObjectId, Result};

pub(crate) struct Object {
    pub(crate) id: ObjectId,
    pub(crate) content: Vec<u8>,
}

pub(crate) struct Reader {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<Replies>,
}

/// A pipe that gives up on a silent git.
struct Replies {
    pipe: ChildStdout,
    timeout: Duration,
}

impl Read for Replies {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let timeout = Timespec::try_from(self.timeout).map_err(io::Error::other)?;
        match poll(&mut [PollFd::new(&self.pipe, PollFlags::IN)], Some(&timeout))? {
            0 => Err(io::ErrorKind::TimedOut.into()),
            _ => self.pipe.read(buffer),
        }
    }
}

impl Reader {
    pub(crate) fn start(cat_file: GitCommand) -> Result<Self> {
        let mut call = cat_file.arg("--batch");
        call.command.stdin(Stdio::piped()).stderr(Stdio::null());
        let mut child = call.spawn()?;
        let (requests, pipe) =
            child.stdin.take().zip(child.stdout.take()).ok_or(Error::Malformed("an object"))?;
        Ok(Self {
            child,
            requests,
            replies: BufReader::new(Replies { pipe, timeout: call.timeout }),
        })
    }

    /// Reads the object of type `kind` that `id` is or leads to. After an error the reader is unusable.
    pub(crate) fn read(&mut self, id: &ObjectId, kind: &str, limit: u64) -> Result<Option<Object>> {
        let after = self.replies.get_ref().timeout;
        let broken = |source: io::Error| match source.kind() {
            io::ErrorKind::TimedOut => Error::TimedOut { command: "cat-file", after },
            _ => Error::Io { path: "git cat-file".into(), source },
        };
        // Peeling makes git load the object, which for a blob would defeat the limit.
        let request = if kind == "blob" { format!("{id}\n") } else { format!("{id}^{{{kind}}}\n") };
        self.requests.write_all(request.as_bytes()).map_err(broken)?;
        let mut header = Vec::new();
        self.replies.read_until(b'\n', &mut header).map_err(broken)?;
        if header.ends_with(b" missing\n") {
            return Ok(None);
        }
        let [id, _, size] = fields(header.trim_end(), b' ').ok_or(Error::Malformed("an object"))?;
        let size: u64 =
            size.to_str_lossy().parse().map_err(|_| Error::Malformed("an object's size"))?;
        if size > limit {
            return Err(Error::TooLarge { size, limit });
        }
        let mut content = vec![0; size as usize + 1];
        self.replies.read_exact(&mut content).map_err(broken)?;
        content.pop();
        Ok(Some(Object { id: ObjectId::from_output(id)?, content }))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // It holds no lock and writes nothing, and may be part-way through an object that nobody wants.
        let _ = kill_with_children(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}
