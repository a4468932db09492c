//! A check's `env` and `services`.

use shepherd_policy::Check;

use crate::fixture::{policy, problems};

fn config(keys: &str) -> String {
    format!("checks:\n  a:\n    command: x\n    {}\n", keys.replace('\n', "\n    "))
}

#[track_caller]
fn check(keys: &str) -> Check {
    policy(&config(keys)).checks["a"].value.clone()
}

#[track_caller]
fn services(written: &str) -> String {
    let all = check(&format!("services: {written}\nenv: {{API_PORT: 7001}}")).services;
    Vec::from_iter(all.iter().map(|it| format!("{}@{}", it.run, it.port))).join(", ")
}

#[test]
fn variables_keep_their_spelling() {
    let env =
        check("env: {A: 3.10, B: yes, C: 007, D: '', E: ' x ', f_1: 'pa$word `x`', G: True}").env;
    let shown = Vec::from_iter(env.iter().map(|(name, value)| format!("{name}={value}")));
    assert_eq!(shown, ["A=3.10", "B=yes", "C=007", "D=", "E= x ", "G=True", "f_1=pa$word `x`"]);
    assert_eq!(check("env: [A=1, B=x=y, C: 2]").env, check("env: {A: 1, B: x=y, C: 2}").env);
    assert_eq!(check("env:\nservices:"), Check::new("x"));
}

#[test]
fn services_may_be_one_a_list_or_a_map_by_name() {
    for written in [
        "redis-server",
        "[redis]",
        "{run: redis-server}",
        "[{command: redis-server, port: '6379'}]",
        "{cache: redis-server}",
        "[cache: {run: redis-server}]",
        "\n  redis:",
        "{redis: 6379}",
        "{redis-server: {port: 6379}}",
    ] {
        assert_eq!(services(written), "redis-server@6379", "{written}");
    }
    assert_eq!(services("[postgresql, redis]"), "postgres@5432, redis-server@6379");
}

#[test]
fn the_port_is_the_one_that_the_command_names() {
    for (run, port) in [
        ("redis-server --port 6399 --maxclients 2000", 6399),
        ("/opt/bin/redis-server --maxclients 2000", 6379),
        ("postgres -p5544", 5544),
        ("postgres -c port=5544", 5544),
        ("mkdir -p data && mongod --dbpath data", 27017),
        ("PORT=3000 node server.js", 3000),
        ("gunicorn -b 127.0.0.1:8001 app:main", 8001),
        ("python3 -m http.server 8000", 8000),
        ("./serve --port \"${API_PORT}\"", 7001),
    ] {
        assert_eq!(services(&format!("'{run}'")), format!("{run}@{port}"));
    }
    assert_eq!(check("services: postgres\nenv: {PGPORT: 5433}").services[0].port, 5433);
}

#[test]
fn what_is_unclear_is_reported_with_the_way_out() {
    for (keys, said) in [
        ("services: ./serve", "does not show its port"),
        ("services: redis-server test.conf", "does not show its port"),
        ("services: redis-server --port $UNKNOWN", "does not show its port"),
        ("services: serve --port 8000 --admin-port 8001", "does not show its port"),
        ("services: [redis, valkey]", "two services are to listen on port 6379"),
        ("services: [{run: a, port: 70000}]", "must be a port from 1 to 65535"),
        ("services: [{port: 80}]", "has no `run`"),
        ("services: {db: {port: 5432}}", "has no `run`"),
        ("services: {db: {image: postgres}}", "not a container"),
        ("services: [[redis]]", "must be text"),
        ("env: {A-B: 1}", "cannot be a variable's name"),
        ("env: {A: }", "has no value"),
        ("env: {A: [1]}", "must be text"),
        ("env: A=1 B=2", "unclear where the value of `A`"),
        ("env: [A=1, A=2]", "set twice"),
        ("env: A", "must be a mapping"),
        ("env: {UID: 1000}", "the shell sets `UID`"),
        ("env: {SHEPHERD_TEST_REPORTS: x}", "shepherd sets"),
    ] {
        let found = problems(&config(keys));
        assert!(found.starts_with("Error config:4") && found.contains(said), "{keys}: {found}");
    }
    let found = problems(&config("env: {PATH: 'bin:$PATH'}"));
    assert!(found.starts_with("Warning") && found.contains("export PATH="), "{found}");
}
