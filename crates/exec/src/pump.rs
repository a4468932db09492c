//! Feeds a running command and drains its output, on one thread, without ever blocking on it.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::command::OnLine;
use crate::{Command, Ending, Outcome, Output};

/// How long a command has between SIGTERM and SIGKILL, to remove its lock files.
pub(crate) const GRACE: Duration = Duration::from_millis(200);

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };
const CHUNK: usize = 64 * 1024;
const LONGEST_LINE: usize = 32 * 1024 * 1024;
/// Enough reads to empty the largest pipe; a stray writer could supply more for ever.
const FINAL_READS: usize = 32;

/// The command's ends of its output streams.
pub(crate) struct ChildStreams {
    pub(crate) stdout: PipeWriter,
    pub(crate) stderr: PipeWriter,
}

/// Our ends of those streams.
pub(crate) struct Pipes {
    output: PipeReader,
    lines: Option<PipeReader>,
}

impl Pipes {
    /// With `splits_output`, standard output gets a pipe of its own.
    pub(crate) fn open(splits_output: bool) -> io::Result<(Self, ChildStreams)> {
        let (output, stderr) = output_pipe()?;
        let (lines, stdout) = if splits_output {
            output_pipe().map(|(reader, writer)| (Some(reader), writer))?
        } else {
            (None, stderr.try_clone()?)
        };
        Ok((Self { output, lines }, ChildStreams { stdout, stderr }))
    }
}

/// A command's streams, and what has come through them.
pub(crate) struct Pump<'a> {
    command: &'a Command<'a>,
    started: Instant,
    input: Option<(PipeWriter, &'a [u8])>,
    output_pipe: Option<PipeReader>,
    line_pipe: Option<PipeReader>,
    output: Output,
    line: Vec<u8>,
    buffer: Vec<u8>,
}

impl<'a> Pump<'a> {
    pub(crate) fn new(command: &'a Command<'a>, pipes: Pipes) -> Self {
        Self {
            command,
            started: Instant::now(),
            input: None,
            output_pipe: Some(pipes.output),
            line_pipe: pipes.lines,
            output: Output::new(command.output_limit),
            line: Vec::new(),
            buffer: vec![0; CHUNK],
        }
    }

    /// The command's standard input, which this pump then feeds.
    pub(crate) fn stdin(&mut self) -> io::Result<Stdio> {
        let Some(bytes) = self.command.stdin else { return Ok(Stdio::null()) };
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        self.input = Some((writer, bytes));
        Ok(reader.into())
    }

    /// Pumps until `done` is readable, or returns the reason to end the command early.
    pub(crate) fn until_done(&mut self, done: BorrowedFd<'_>) -> Option<Ending> {
        while !self.step(done) {
            if (self.command.should_stop)() {
                return Some(Ending::Interrupted);
            }
            if self.started.elapsed() >= self.command.timeout {
                return Some(Ending::TimedOut);
            }
        }
        None
    }

    /// Pumps for at most `patience`, and says whether `done` became readable.
    pub(crate) fn wind_down(&mut self, done: BorrowedFd<'_>, patience: Duration) -> bool {
        let since = Instant::now();
        while since.elapsed() < patience {
            if self.step(done) {
                return true;
            }
        }
        false
    }

    /// Takes what is already in the pipes. It does not wait for whoever may still hold them open.
    pub(crate) fn finish(mut self, ending: Ending) -> Outcome {
        for _ in 0..FINAL_READS {
            if !self.drain() {
                break;
            }
        }
        if let Some(on_line) = self.command.on_stdout_line
            && !self.line.is_empty()
        {
            deliver(&mut self.line, on_line);
        }
        Outcome {
            ending,
            output: self.output,
            elapsed: self.started.elapsed(),
            notes: Vec::new(),
            failed_connections: None,
        }
    }

    fn step(&mut self, done: BorrowedFd<'_>) -> bool {
        let readers = [&self.output_pipe, &self.line_pipe].into_iter().flatten().map(AsFd::as_fd);
        let mut fds: Vec<_> = std::iter::once(done)
            .chain(readers)
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .chain(self.input.iter().map(|(pipe, _)| PollFd::new(pipe, PollFlags::OUT)))
            .collect();
        let is_done = poll(&mut fds, Some(&TICK)).is_ok() && !fds[0].revents().is_empty();
        self.feed();
        self.drain();
        is_done
    }

    fn feed(&mut self) {
        let Some((pipe, rest)) = &mut self.input else { return };
        match pipe.write(rest) {
            Ok(written) if written < rest.len() => *rest = &rest[written..],
            Err(error) if is_transient(&error) => {}
            // Either all is written or the command does not want the rest.
            _ => self.input = None,
        }
    }

    /// Reads once from each pipe, and says whether anything came.
    fn drain(&mut self) -> bool {
        let output = read_some(&mut self.output_pipe, &mut self.buffer);
        let got_output = !output.is_empty();
        if got_output {
            self.output.push(output);
            if let Some(on_output) = self.command.on_output {
                on_output(output);
            }
        }
        let Some(on_line) = self.command.on_stdout_line else { return got_output };
        let lines = read_some(&mut self.line_pipe, &mut self.buffer);
        for piece in lines.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece.iter().take(LONGEST_LINE - self.line.len()));
            if piece.ends_with(b"\n") {
                deliver(&mut self.line, on_line);
            }
        }
        got_output || !lines.is_empty()
    }
}

fn output_pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    Ok((reader, writer))
}

/// Reads what is there now, and closes the pipe at its end.
fn read_some<'b>(pipe: &mut Option<PipeReader>, buffer: &'b mut [u8]) -> &'b [u8] {
    match pipe.as_mut().map(|pipe| pipe.read(buffer)) {
        Some(Ok(count @ 1..)) => return &buffer[..count],
        Some(Err(error)) if is_transient(&error) => {}
        _ => *pipe = None,
    }
    &[]
}

fn deliver(line: &mut Vec<u8>, on_line: OnLine<'_>) {
    on_line(String::from_utf8_lossy(line).trim_end_matches(['\r', '\n']));
    line.clear();
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
