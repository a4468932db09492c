//! Starts a command's services, waits for them, and ends them.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{Service, ServiceCause, ServiceFailure, ports};
use crate::outcome::During;
use crate::{Ending, Environment, Output, variable};

const OUTPUT_LIMIT: usize = 8_000;
const POLL: Duration = Duration::from_millis(5);
/// Each try of a `ready` command starts a process.
const READY_RETRY: Duration = Duration::from_millis(50);
/// How long a service has between SIGTERM and SIGKILL, to give back its shared memory.
const SHUTDOWN: Duration = Duration::from_secs(1);
/// How long a failed service's last words may take to come through the pipe.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// Starts processes with the rights, folder and environment of the command.
pub(crate) trait Spawner {
    fn shell(&self, script: &str) -> Command;

    /// The child leads a process group.
    fn spawn(&mut self, command: Command) -> io::Result<Child>;

    fn should_stop(&self) -> bool;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Failed {
    pub(crate) failure: ServiceFailure,
    /// What the service printed.
    pub(crate) output: String,
}

/// The services of one command. Dropping it kills them.
#[derive(Default)]
pub(crate) struct Running(Vec<Server>);

struct Server {
    service: Service,
    child: Child,
    /// `None` once it is known to be empty, since its number may then be reused.
    group: Option<Pid>,
    exit: Option<ExitStatus>,
    output: Arc<Mutex<Output>>,
    reader: JoinHandle<()>,
    folder: TempDir,
}

impl Running {
    /// Starts each service once the one before it is ready.
    pub(crate) fn start(
        &mut self,
        services: &[Service],
        env: &Environment,
        spawner: &mut impl Spawner,
    ) -> io::Result<Result<(), Failed>> {
        let temp = variable(env, "TMPDIR").map_or_else(|| "/tmp".into(), PathBuf::from);
        for service in services {
            let (mut server, pipe) = Server::start(service, &temp, spawner)
                .during(format_args!("starting the service `{}`", service.name))?;
            let waited = server.wait_until_ready(pipe, spawner);
            let failed = waited.map(|cause| cause.map(|cause| server.failed(cause)));
            self.0.push(server);
            if let Some(failed) = failed? {
                return Ok(Err(failed));
            }
        }
        Ok(Ok(()))
    }

    /// For a caller that reaps any child. Says whether a service went down with this one.
    pub(crate) fn went_down_with(&mut self, pid: Pid, status: ExitStatus) -> bool {
        let is_it = |it: &&mut Server| it.exit.is_none() && Pid::from_child(&it.child) == pid;
        self.0.iter_mut().find(is_it).is_some_and(|server| {
            server.note_exit(status);
            server.is_down()
        })
    }

    /// The first service that is no longer there.
    pub(crate) fn lost(&mut self) -> Option<Failed> {
        self.0.iter_mut().find_map(|server| {
            server.is_down().then(|| {
                let how = server.poll().map(|status| Ending::from(status).to_string());
                server.failed(ServiceCause::Lost(how))
            })
        })
    }

    /// Gives the services a moment to end by themselves.
    pub(crate) fn ask_to_stop(&mut self) {
        self.0.iter().for_each(|server| server.signal(Signal::TERM));
        let since = Instant::now();
        while since.elapsed() < SHUTDOWN && self.0.iter_mut().any(|it| it.poll().is_none()) {
            thread::sleep(POLL);
        }
    }

    pub(crate) fn kill(&mut self) {
        for server in &mut self.0 {
            server.signal(Signal::KILL);
            server.group = None;
            if server.exit.is_none() {
                let _ = server.child.kill();
                server.exit = server.child.wait().ok();
            }
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Server {
    fn start(
        service: &Service,
        temp: &Path,
        spawner: &mut impl Spawner,
    ) -> io::Result<(Self, PipeWriter)> {
        let folder = tempfile::Builder::new().prefix("service-").tempdir_in(temp)?;
        let (reader, pipe) = io::pipe()?;
        let child = spawn(&service.script, folder.path(), &pipe, spawner)?;
        let output = Arc::new(Mutex::new(Output::new(OUTPUT_LIMIT)));
        let server = Self {
            service: service.clone(),
            group: Some(Pid::from_child(&child)),
            child,
            exit: None,
            reader: collect(reader, Arc::clone(&output)),
            output,
            folder,
        };
        Ok((server, pipe))
    }

    /// Why it did not get ready, if it did not.
    fn wait_until_ready(
        &mut self,
        pipe: PipeWriter,
        spawner: &mut impl Spawner,
    ) -> io::Result<Option<ServiceCause>> {
        let (since, mut is_open) = (Instant::now(), false);
        let mut probe: Option<Child> = None;
        let cause = loop {
            // One that exits with 0 may have left a server in the background.
            if let Some(status) = self.poll().filter(|status| !status.success()) {
                break ServiceCause::EndedEarly(Ending::from(status).to_string());
            }
            is_open = is_open || ports::is_open(self.service.port);
            match (is_open, &self.service.ready, &mut probe) {
                (false, ..) => {}
                (true, None, _) => return Ok(None),
                (true, Some(ready), None) => {
                    probe = Some(spawn(ready, self.folder.path(), &pipe, spawner)?);
                }
                (true, Some(_), Some(child)) => match child.try_wait()? {
                    Some(status) if status.success() => return Ok(None),
                    Some(_) => {
                        probe = None;
                        thread::sleep(READY_RETRY);
                    }
                    None => {}
                },
            }
            if since.elapsed() >= self.service.timeout || spawner.should_stop() {
                let seconds = since.elapsed().as_secs_f64().round() as u64;
                break match (is_open, self.exit) {
                    (true, _) => ServiceCause::NeverReady(seconds),
                    (false, Some(status)) => {
                        ServiceCause::EndedEarly(Ending::from(status).to_string())
                    }
                    (false, None) => ServiceCause::NeverListened(seconds),
                };
            }
            thread::sleep(POLL);
        };
        if let Some(mut probe) = probe {
            let _ = kill_process_group(Pid::from_child(&probe), Signal::KILL);
            let _ = probe.wait();
        }
        Ok(Some(cause))
    }

    fn poll(&mut self) -> Option<ExitStatus> {
        if self.exit.is_none()
            && let Ok(Some(status)) = self.child.try_wait()
        {
            self.note_exit(status);
        }
        self.exit
    }

    fn note_exit(&mut self, status: ExitStatus) {
        self.exit = Some(status);
        self.group = self.group.filter(|group| test_kill_process_group(*group).is_ok());
    }

    fn is_down(&mut self) -> bool {
        self.poll().is_some_and(|status| !status.success()) || !ports::is_open(self.service.port)
    }

    fn signal(&self, signal: Signal) {
        if let Some(group) = self.group {
            // An error means that the group is already empty.
            let _ = kill_process_group(group, signal);
        }
    }

    fn failed(&self, cause: ServiceCause) -> Failed {
        let since = Instant::now();
        while !self.reader.is_finished() && since.elapsed() < LAST_WORDS {
            thread::sleep(POLL);
        }
        Failed { failure: self.service.failure(cause), output: self.output.lock().text() }
    }
}

fn spawn(
    script: &str,
    folder: &Path,
    pipe: &PipeWriter,
    spawner: &mut impl Spawner,
) -> io::Result<Child> {
    let mut command = spawner.shell(script);
    command
        .env("SERVICE_DIR", folder)
        .stdin(Stdio::null())
        .stdout(pipe.try_clone()?)
        .stderr(pipe.try_clone()?);
    spawner.spawn(command)
}

fn collect(mut pipe: PipeReader, output: Arc<Mutex<Output>>) -> JoinHandle<()> {
    thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = pipe.read(&mut buffer) {
            output.lock().push(&buffer[..count]);
        }
    })
}
