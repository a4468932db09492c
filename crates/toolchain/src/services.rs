//! Turns the policy's services into scripts. Redis and PostgreSQL get what they need to start empty.

use std::collections::BTreeMap;

use shepherd_code::shell::{self, Part};
use shepherd_policy::{Check, Service};
use shepherd_text::{one_line, shorten};

use crate::infer::quote;

const POSTGRES: &str = include_str!("services/postgres.sh");
/// Debian and Red Hat keep the server's programs off `PATH`. The last that matches wins.
pub(crate) const FIND_POSTGRES: &str = r#"command -v postgres >/dev/null || for folder in /usr/lib/postgresql/*/bin /usr/pgsql-*/bin; do [ ! -x "$folder/postgres" ] || PATH=$folder:$PATH; done"#;
/// The port opens a moment before the server stops answering "the database system is starting up".
const POSTGRES_IS_READY: &str =
    "if command -v pg_isready >/dev/null; then pg_isready -q -h localhost -p";
const LONGEST_NAME: usize = 60;

type Env = BTreeMap<String, String>;

#[derive(PartialEq, Eq)]
enum Kind {
    /// `redis-server` alone, with its words.
    Redis(Vec<String>),
    /// `postgres` alone, with no data folder. Holds the program as it is written.
    NewPostgres(String),
    /// A command that sets PostgreSQL up in its own way.
    OwnPostgres,
    Other,
}

/// The check's variables, and those by which libpq and its like find a new PostgreSQL.
pub(crate) fn environment(check: &Check) -> Env {
    let mut env = check.env.clone();
    let is_new = |service: &&Service| matches!(kind(service, &check.env), Kind::NewPostgres(_));
    if let Some(service) = check.services.iter().find(is_new) {
        let given = |name| check.env.get(name).cloned();
        let defaults = [
            ("PGHOST", Some("127.0.0.1".to_owned())),
            ("PGPORT", Some(service.port.to_string())),
            ("PGUSER", given("POSTGRES_USER").or(Some("postgres".to_owned()))),
            ("PGDATABASE", given("POSTGRES_DB")),
        ];
        for (name, value) in defaults {
            env.extend(value.filter(|_| !env.contains_key(name)).map(|it| (name.to_owned(), it)));
        }
    }
    env
}

/// `in_context` gives a script the check's variables.
pub(crate) fn to_start(
    services: &[Service],
    env: &Env,
    in_context: impl Fn(&str) -> String,
) -> Vec<shepherd_exec::Service> {
    let prepared = services.iter().map(|service| {
        let (script, ready) = scripts(service, env);
        shepherd_exec::Service {
            name: shorten(&one_line(service.name.as_ref().unwrap_or(&service.run)), LONGEST_NAME),
            script: in_context(&script),
            port: service.port,
            ready: ready.as_deref().map(&in_context),
            timeout: service.timeout,
        }
    });
    prepared.collect()
}

/// Shell text that does nothing, and tells its reader which servers a command needs.
pub(crate) fn reminder(services: &[Service]) -> String {
    let remind = |Service { run, port, .. }: &Service| {
        format!(": {}; ", quote(&format!("first start {}, on port {port}", one_line(run))))
    };
    services.iter().map(remind).collect()
}

/// What starts the service, and what tells that it is ready.
fn scripts(service: &Service, env: &Env) -> (String, Option<String>) {
    let Service { run, port, ready, .. } = service;
    let (script, beside) = match kind(service, env) {
        Kind::Other => return (run.clone(), ready.clone()),
        Kind::Redis(words) => {
            let lacks = |flag: &str| !words.iter().any(|word| word == flag);
            let port = if lacks("--port") { format!(" --port {port}") } else { String::new() };
            // It would load and save `dump.rdb` in the project.
            let folder = if lacks("--dir") { " --dir \"$SERVICE_DIR\"" } else { "" };
            return (format!("{run}{port}{folder}"), ready.clone());
        }
        Kind::OwnPostgres => (run.clone(), String::new()),
        Kind::NewPostgres(program) => {
            let beside = program.rsplit_once('/').map(|(folder, _)| quote(folder));
            let script = format!("port={port}\n{POSTGRES}$as_owner {run}");
            (script, beside.map(|folder| format!("PATH={folder}:$PATH; ")).unwrap_or_default())
        }
    };
    let own = ready.as_deref().unwrap_or_default();
    let ready = format!("{beside}{FIND_POSTGRES}; {POSTGRES_IS_READY} {port}; fi\n{own}");
    (format!("{beside}{FIND_POSTGRES}; {script}"), Some(ready))
}

fn kind(service: &Service, env: &Env) -> Kind {
    let script = shell::parse(&service.run);
    let commands = Vec::from_iter(script.parts.iter().filter_map(|part| match part {
        Part::Command(command) => Some(command),
        _ => None,
    }));
    let runs = |words: &[String], programs: [&str; 2]| {
        let first = words.iter().find(|word| *word != "exec");
        first.and_then(|it| it.rsplit('/').next()).is_some_and(|it| programs.contains(&it))
    };
    // Only then can words be put before it and after it.
    let is_bare = !service.run.contains(['\n', ';', '&', '|', '#', '(', '<', '>']);
    let names_data = |word: &String| {
        word.starts_with("-D") || word.contains("config_file") || word.contains("config-file")
    };
    match commands.as_slice() {
        [one] if is_bare && runs(&one.words, ["redis-server", "valkey-server"]) => {
            Kind::Redis(one.words.clone())
        }
        [one]
            if is_bare
                && one.assignments.is_empty()
                && runs(&one.words, ["postgres", "postmaster"])
                && !one.words.iter().any(|word| word == "exec" || names_data(word))
                && !env.contains_key("PGDATA") =>
        {
            Kind::NewPostgres(one.words.first().cloned().unwrap_or_default())
        }
        all if all.iter().any(|it| runs(&it.words, ["postgres", "pg_ctl"])) => Kind::OwnPostgres,
        _ => Kind::Other,
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use shepherd_exec::{Command, Confinement, Host, Sandbox, Tier, own_launcher};
    use shepherd_testkit::repo::TestRepo;

    use super::*;
    use crate::plan::Planned;

    #[test]
    #[ignore = "needs postgres, redis-server and both Linux tiers"]
    fn real_postgres_and_redis_start_in_each_tier_and_in_none() {
        let on = |name, port| Service { port, ..Service::usual(name).unwrap() };
        let check = Check {
            services: vec![on("postgres", 25433), on("redis", 26380)],
            env: [("POSTGRES_DB".to_owned(), "a \"b".to_owned())].into(),
            ..Check::new("psql -Atc 'select current_database()'; redis-cli -p 26380 save")
        };
        let check = Planned::named("test", &check, true);
        for tier in [Tier::Full, Tier::Landlock, Tier::None] {
            let repo = TestRepo::new();
            let (home, env) = (repo.home(), repo.environment());
            let (launcher, cache, tools) = (own_launcher(), home.join("cache"), crate::tools());
            let host = Host { launcher, home, cache, env: env.clone(), tools };
            let sandbox = Sandbox::new(host).capped_at(tier);
            assert_eq!(sandbox.tier(), tier);
            let services = check.services_to_start("");
            let command = Command::shell(check.script(), repo.root()).services(&services);
            let outcome = match tier {
                Tier::None => sandbox.run_unconfined(&command.envs(env)),
                _ => sandbox.run(&command, &Confinement::new(repo.root())),
            };
            assert_eq!(outcome.output.text(), "a \"b\nOK\n", "{tier}: {}", outcome.ending);
            assert_eq!(repo.git(&["status", "--porcelain"]), "");
        }
    }
}
