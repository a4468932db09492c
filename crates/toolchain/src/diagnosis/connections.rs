//! Connections that the sandbox kept a command from making.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_exec::FailedConnections;
use shepherd_text::pattern;

use super::{Cause, Evidence};
use crate::{Execution, complaints};

/// The C library's and the runtimes' words for a failed lookup or a missing route.
static UNREACHABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)name resolution|name or service not known|nodename nor servname",
        r"|network is unreachable|(?:could not|couldn't|failed to|unable to) (?:resolve|translate) host",
        r"|\b(?:EAI_AGAIN|ENOTFOUND|ENETUNREACH)\b|UnknownHostException|\blookup \S+ on \S+:53\b",
        r"|no such host|failed to lookup address|\bdns error\b",
    ))
});
static REFUSED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)connection ?refused|ECONNREFUSED|:\d+ refused"));
/// A client may give the reason in its own words, or on a line of its own.
static NOT_CONNECTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:could not|couldn't|cannot|can't|failed to|unable to) connect|connect(?:ion)?\b.*\bfailed",
    )
});
static LOCAL_PORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i)(?:localhost|127\.0\.0\.1|0\.0\.0\.0|::1)[\]"')]*(?::|,? port[ =]|, )(\d{1,5})\b"#,
    )
});
static SOCKET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"/[\w./-]*(?:\.sock\b|\.s\.PGSQL\.\d+)"));
static HOST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?:://|\bhost(?: name)?[=:]? ?["']?|\b(?:lookup|EAI_AGAIN|ENOTFOUND|UnknownHostException:) )"#,
        r"([A-Za-z0-9][\w-]*(?:\.[\w-]+)+)",
    ))
});

/// Whether `text` tells of a connection that was refused, or had no way out.
pub(crate) fn is_reported_in(text: &str) -> bool {
    UNREACHABLE.is_match(text) || REFUSED.is_match(text)
}

/// What `lines` report, unless the sandbox `counted` no such thing, as when a test fakes the error.
pub(super) fn refused(lines: &[&str], counted: Option<FailedConnections>) -> Vec<Evidence> {
    let mut found = Vec::new();
    let (outside, local): (Vec<&str>, Vec<&str>) =
        lines.iter().partition(|line| UNREACHABLE.is_match(line));
    if counted.is_none_or(|counted| counted.local > 0) {
        let failures = local.iter().filter(|it| REFUSED.is_match(it) || NOT_CONNECTED.is_match(it));
        found.extend(failures.filter_map(|line| {
            let port = LOCAL_PORT.captures(line)?[1].parse().ok()?;
            Some(Cause::RefusedPort(Some(port)).shown_by(line))
        }));
        let unnumbered = local.iter().find(|line| found.is_empty() && REFUSED.is_match(line));
        found.extend(unnumbered.map(|line| Cause::RefusedPort(None).shown_by(line)));
    }
    // No counter covers Unix sockets.
    let is_failure = |line: &str| NOT_CONNECTED.is_match(line) || line.contains("connect ENOENT");
    let socket = local.iter().find(|it| found.is_empty() && SOCKET.is_match(it) && is_failure(it));
    found.extend(socket.map(|line| Cause::RefusedPort(None).shown_by(line)));

    if counted.is_none_or(|counted| counted.outside > 0) {
        let named =
            outside.iter().find_map(|it| Some((it, Some(HOST.captures(it)?[1].to_owned()))));
        let attempt = named.or(outside.first().map(|line| (line, None)));
        found.extend(attempt.map(|(line, host)| Cause::NoNetwork(host).shown_by(line)));
    }
    found
}

/// What only the sandbox's counters show.
pub(super) fn unreported(execution: &Execution) -> Option<Evidence> {
    let FailedConnections { local, outside } = execution.failed_connections?;
    // Many tools look for updates as they start, which explains no failed test or diagnostic.
    let has_other_reason =
        || execution.tests_failed() > 0 || !complaints::read(&execution.output).is_empty();
    let cause = match (local, outside) {
        (1.., _) => Cause::UnreportedRefusals(local),
        (_, 1..) if !has_other_reason() => Cause::UnreportedNetwork(outside),
        _ => return None,
    };
    Some(Evidence { cause, line: None })
}

/// Whether `line` is about a socket, whose path is then no file to be shown to the sandbox.
pub(super) fn names_a_socket(line: &str) -> bool {
    SOCKET.is_match(line)
}
