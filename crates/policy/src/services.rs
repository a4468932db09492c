//! Reads a check's `services`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;

use crate::fields::Field;
use crate::policy::seconds;
use crate::problem::Problems;
use crate::yaml::Value;
use crate::{Source, Sourced};

const KEYS: [&str; 6] = ["run", "command", "name", "port", "ready", "timeout"];
/// What CI files and package managers call a server, and its program.
const ALIASES: [(&str, &str); 4] = [
    ("redis", "redis-server"),
    ("valkey", "valkey-server"),
    ("postgresql", "postgres"),
    ("mongodb", "mongod"),
];
const USUAL_PORTS: [(&str, u16); 8] = [
    ("redis-server", 6379),
    ("valkey-server", 6379),
    ("postgres", 5432),
    ("pg_ctl", 5432),
    ("mysqld", 3306),
    ("mariadbd", 3306),
    ("mongod", 27017),
    ("memcached", 11211),
];

/// A server that runs beside a check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Service {
    pub name: Option<String>,
    pub run: String,
    pub port: u16,
    /// A command that succeeds once the server can be used.
    pub ready: Option<String>,
    /// How long it may take to get ready.
    #[serde(serialize_with = "seconds")]
    pub timeout: Duration,
}

impl Service {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

    /// The well-known program that listens on `port`.
    pub fn usually_on(port: u16) -> Option<&'static str> {
        USUAL_PORTS.iter().find(|(_, usual)| *usual == port).map(|(program, _)| *program)
    }

    /// A well-known server, such as `redis`, on its usual port.
    pub fn usual(name: &str) -> Option<Self> {
        let run = program_for(name).to_owned();
        let port = usual_port(&run)?;
        Some(Self { name: None, run, port, ready: None, timeout: Self::DEFAULT_TIMEOUT })
    }
}

type Env = BTreeMap<String, String>;

/// One service, a list of them, or a map by name.
pub(crate) fn read(field: &Field, env: &Env, problems: &mut Problems) -> Vec<Service> {
    let mut written = Vec::new();
    for item in field.items().filter(|item| !item.is_null()) {
        let is_one = |key: &str| KEYS.contains(&key) || key == "image";
        if !item.is_map() || item.entries().any(|(entry, _)| is_one(&entry.key)) {
            written.push((None, item.node.source.clone(), item));
        } else {
            let named = item.named("cache: redis-server", problems).into_iter();
            written.extend(named.map(|(name, field)| (Some(name.value), name.source, field)));
        }
    }
    let mut services: Vec<Service> = Vec::new();
    for (name, at, field) in written {
        let Some(service) = service(name, &at, &field, env, problems) else { continue };
        if services.iter().any(|other| other.port == service.port) {
            let message = format!("two services are to listen on port {}", service.port);
            problems.error(&at, message, "give each its own `port`");
        } else {
            services.push(service);
        }
    }
    services
}

fn service(
    name: Option<String>,
    at: &Source,
    field: &Field,
    env: &Env,
    problems: &mut Problems,
) -> Option<Service> {
    if let Some((image, _)) = field.entries().find(|(entry, _)| &*entry.key == "image") {
        let hint = "name a program that is installed, as in `services: [postgres, redis-server]`";
        problems.error(&image.key_source, "a service is a command, and not a container", hint);
        return None;
    }
    let record = field.is_map().then(|| field.record(&KEYS, problems));
    let get = |key| record.as_ref()?.get(key).filter(|it| !it.is_null());
    let is_number = matches!(&field.node.value, Value::Text(it) if it.parse::<u64>().is_ok());
    let (run, port) = match (get("run"), get("command")) {
        (Some(_), Some(_)) => {
            problems.error(at, "this service has both `run` and `command`", "keep `run`");
            return None;
        }
        (run, command) if field.is_map() => (run.or(command), get("port")),
        _ if is_number => (None, Some(field.clone())),
        _ => (Some(field.clone()).filter(|it| !it.is_null()), None),
    };
    let mut text = |field: Option<Field>| match field {
        Some(field) => field.text(problems).map(|Sourced { value, .. }| Some(value)),
        None => Some(None),
    };
    let (run, ready, name) = (text(run)?, text(get("ready"))?, text(get("name"))?.or(name));
    let is_program = |name: &String| usual_port(program_for(name)).is_some();
    let Some(run) = run.or(name.clone().filter(is_program)) else {
        let hint = "add the command that starts it, such as `run: redis-server`";
        problems.error(at, format!("a service in `{}` has no `run`", field.path), hint);
        return None;
    };
    let run = program_for(&run).to_owned();
    let port = match port {
        Some(port) => port.port(problems)?.value,
        None => port_of(&run, env).or_else(|| {
            let hint = "say which to wait for, as in `{run: ./serve, port: 8080}`";
            problems.error(at, "this service's command does not show its port", hint);
            None
        })?,
    };
    let timeout = get("timeout").and_then(|it| it.duration(problems));
    let timeout = timeout.map_or(Service::DEFAULT_TIMEOUT, |it| it.value);
    Some(Service { name, run, port, ready, timeout })
}

fn program_for(text: &str) -> &str {
    let alias = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(text));
    alias.map_or(text, |(_, program)| program)
}

fn usual_port(word: &str) -> Option<u16> {
    let program = word.rsplit('/').next()?;
    USUAL_PORTS.iter().find(|(name, _)| *name == program).map(|(_, port)| *port)
}

/// The one port that `run` names, or else its program's usual one. A wrong guess is never listened
/// on, so the check does not run.
fn port_of(run: &str, env: &Env) -> Option<u16> {
    let is_between_words = |c: char| c.is_whitespace() || "=\"';&{}".contains(c);
    let words = Vec::from_iter(run.split(is_between_words).filter(|it| !matches!(*it, "" | "$")));
    let number = |word: &str| {
        let word = env.get(word.trim_start_matches('$')).map_or(word, String::as_str);
        word.parse::<u16>().ok().filter(|port| *port > 0)
    };
    let is_flag = |word: &str| {
        let last_part = word.rsplit(['-', '_', '.']).next().unwrap_or(word);
        matches!(word, "-p" | "PGPORT") || last_part.eq_ignore_ascii_case("port")
    };
    let after_flags = words.windows(2).filter(|pair| is_flag(pair[0])).map(|pair| pair[1]);
    let mut named = BTreeSet::from_iter(after_flags.clone().filter_map(number));
    if named.is_empty() {
        let addresses = words.iter().filter(|word| !word.contains("://"));
        named.extend(addresses.filter_map(|word| {
            number(word.strip_prefix("-p").or_else(|| Some(word.rsplit_once(':')?.1))?)
        }));
    }
    if !named.is_empty() {
        return named.pop_first().filter(|_| named.is_empty());
    }
    // A variable that we do not know, or a file of settings, may name another.
    let is_settings = |word: &&str| word.ends_with(".conf") || word.ends_with(".cnf");
    if after_flags.clone().any(|word| word.starts_with('$')) || words.iter().any(is_settings) {
        return None;
    }
    match words.iter().find_map(|word| usual_port(word)) {
        Some(5432) if env.contains_key("PGPORT") => number("PGPORT"),
        Some(port) => Some(port),
        // As in `python -m http.server 8000`.
        None => words.last().and_then(|word| number(word)).filter(|port| *port >= 1024),
    }
}
