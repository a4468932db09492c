//! The words that show a patch to be about authentication, billing or another risk area.

use shepherd_code::risk::words;
use shepherd_code::syntax::Language;
use shepherd_code::{Versions, identifiers};
use shepherd_repo::FileChange;

use super::Area;
use crate::scope::ProductLines;

/// Words of a path, of a changed line, or of the name of the function around one. A phrase is
/// words in a row, so `drop table` is also `DROP TABLE` and `dropTable`.
const SIGNS: [(Area, &[&str]); 6] = [
    (
        Area::Authentication,
        &[
            "auth",
            "authn",
            "authenticate",
            "authenticated",
            "authentication",
            "login",
            "logout",
            "sign in",
            "password",
            "passwords",
            "passwd",
            "credential",
            "credentials",
            "oauth",
            "oidc",
            "saml",
            "sso",
            "jwt",
            "bearer",
            "csrf",
            "totp",
            "mfa",
            "bcrypt",
            "hmac",
            "api key",
            "access token",
            "refresh token",
            "session id",
            "session token",
            "verify token",
            "verify signature",
        ],
    ),
    (
        Area::Permissions,
        &[
            "permission",
            "permissions",
            "authz",
            "authorize",
            "authorized",
            "authorise",
            "authorization",
            "unauthorized",
            "forbidden",
            "rbac",
            "acl",
            "iam",
            "privilege",
            "privileges",
            "admin",
            "superuser",
            "is staff",
            "is owner",
            "has role",
            "user role",
            "roles",
            "can access",
            "chmod",
            "chown",
            "setuid",
            "sudo",
        ],
    ),
    (
        Area::Billing,
        &[
            "billing",
            "invoice",
            "invoices",
            "payment",
            "payments",
            "refund",
            "refunds",
            "charge",
            "payout",
            "stripe",
            "paypal",
            "price",
            "prices",
            "pricing",
            "discount",
            "coupon",
            "tax",
            "cents",
            "subscriptions",
        ],
    ),
    (
        Area::DataDeletion,
        &[
            "delete from",
            "drop table",
            "drop column",
            "drop database",
            "truncate table",
            "rmtree",
            "unlink",
            "unlink sync",
            "rmdir",
            "rm rf",
            "rm sync",
            "fs rm",
            "os remove",
            "remove file",
            "remove dir",
            "remove all",
            "delete many",
            "delete one",
            "delete all",
            "delete object",
            "delete user",
            "delete account",
            "db delete",
            "session delete",
            "objects delete",
            "destroy all",
            "purge",
            "wipe",
            "erase",
            "deletion",
            "flushall",
        ],
    ),
    (
        Area::Migrations,
        &[
            "migration",
            "migrations",
            "migrate",
            "alembic",
            "flyway",
            "liquibase",
            "alter table",
            "create table",
            "create index",
            "add column",
        ],
    ),
    (
        Area::Concurrency,
        &[
            "mutex",
            "rw lock",
            "lock",
            "unlock",
            "rlock",
            "semaphore",
            "condvar",
            "atomic",
            "atomics",
            "thread",
            "threads",
            "threading",
            "multiprocessing",
            "spawn",
            "wait group",
            "errgroup",
            "chan",
            "go func",
            "mpsc",
            "concurrent",
            "concurrency",
            "synchronized",
            "promise all",
            "promise race",
            "asyncio gather",
            "create task",
            "sync once",
            "impl send",
            "impl sync",
            "for update",
        ],
    ),
];

pub(super) fn areas(versions: &Versions, lines: &ProductLines) -> Vec<Area> {
    let file = versions.file;
    let mut texts: Vec<String> =
        file.paths().map(|path| path.to_str_lossy().into_owned()).collect();
    texts.extend(lines.removed.iter().chain(&lines.added).map(|(_, text)| (*text).to_owned()));
    if let Some(parsed) = Language::of(&file.path).and_then(|it| it.parse(&versions.new)) {
        let functions = parsed.enclosing_functions(&file.changed_ranges());
        texts.extend(functions.into_iter().filter_map(|function| function.name));
    }
    let phrases: Vec<_> = texts
        .iter()
        .map(|text| {
            let words = words(text).into_iter().filter(|word| !word.is_empty());
            format!(" {} ", words.collect::<Vec<_>>().join(" "))
        })
        .collect();
    let phrases = phrases.join("\n");
    let is_shown = |signs: &[&str]| signs.iter().any(|sign| phrases.contains(&format!(" {sign} ")));
    let mut areas: Vec<_> =
        SIGNS.iter().filter(|(_, signs)| is_shown(signs)).map(|it| it.0).collect();
    areas.extend(texts.iter().any(|text| text.contains(".delete()")).then_some(Area::DataDeletion));
    areas.extend(uses_goroutines(file, lines).then_some(Area::Concurrency));
    areas
}

fn uses_goroutines(file: &FileChange, lines: &ProductLines) -> bool {
    let mut texts = lines.removed.iter().chain(&lines.added).map(|(_, text)| *text);
    file.path.extension() == Some("go")
        && texts.any(|text| {
            text.contains("<-") || matches!(identifiers(text).next(), Some("go" | "select"))
        })
}
