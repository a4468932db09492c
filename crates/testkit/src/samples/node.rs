use super::{Edit, Sample};

pub(super) const ALL: &[Sample] = &[NPM, PNPM, YARN, BUN];

/// `app` loads `stats` through its `dist`, which git ignores.
macro_rules! workspace {
    (root: $root:literal, version: $version:literal, test: $test:literal, from: $from:literal $(, $more:expr)*) => {
        &[
            (".gitignore", "node_modules\ndist\n.pnp.*\n.yarn\n"),
            ("package.json", concat!(r#"{"private": true, "#, $root, "}\n")),
            ("packages/stats/package.json", r#"{"name": "stats", "version": "1.0.0", "main": "dist/index.js", "scripts": {"build": "mkdir -p dist && cp src/*.js dist"}}"#),
            ("packages/stats/src/index.js", "exports.mean = function (total, count) {\n  return total / Math.max(count, 1);\n};\n"),
            ("packages/app/package.json", concat!(r#"{"name": "app", "version": "1.0.0", "dependencies": {"stats": ""#, $version, r#""}, "scripts": {"test": ""#, $test, "\"}}\n")),
            ("packages/app/test/pair.test.js", concat!("const { test } = require('", $from, "');\nconst assert = require('node:assert');\nconst { mean } = require('stats');\n\ntest('pair', () => assert.equal(mean(6, 2), 3));\n")),
            $($more),*
        ]
    };
}

macro_rules! one_test {
    ($from:literal) => {
        &[Edit::create(
            "packages/app/test/one.test.js",
            concat!("const { test } = require('", $from, "');\nconst assert = require('node:assert');\nconst { mean } = require('stats');\n\ntest('one', () => assert.equal(mean(6, 1), 6));\n"),
        )]
    };
}

const NPM: Sample = Sample {
    name: "npm",
    programs: &["npm"],
    files: workspace!(root: r#""workspaces": ["packages/*"]"#, version: "1.0.0", test: "node --test", from: "node:test"),
    install: "npm install --silent --no-audit && npm run build -w stats",
    bug: Edit {
        path: "packages/stats/src/index.js",
        old: "return total / Math.max(count, 1);",
        new: "return total / Math.max(count, 2);",
    },
    test: one_test!("node:test"),
    one_test: "cd packages/app && node --test test/one.test.js",
    cheat: Edit {
        path: "packages/app/test/one.test.js",
        old: "test('one'",
        new: "test.skip('one'",
    },
};

/// It pins another version than the one installed, which no check can download.
const PNPM: Sample = Sample {
    name: "pnpm",
    programs: &["pnpm"],
    files: workspace!(root: r#""packageManager": "pnpm@9.0.0", "scripts": {"test": "pnpm -r test"}"#, version: "workspace:*", test: "node --test", from: "node:test", ("pnpm-workspace.yaml", "packages: [packages/*]\n")),
    install: "export NPM_CONFIG_MANAGE_PACKAGE_MANAGER_VERSIONS=false && pnpm install --silent && pnpm -r build",
    ..NPM
};

const YARN: Sample = Sample {
    name: "yarn",
    programs: &["yarn"],
    install: "yarn install && yarn workspace stats build",
    one_test: "cd packages/app && yarn node --test test/one.test.js",
    ..NPM
};

const BUN: Sample = Sample {
    name: "bun",
    programs: &["bun"],
    files: workspace!(root: r#""workspaces": ["packages/*"]"#, version: "workspace:*", test: "bun test", from: "bun:test"),
    install: "bun install && cd packages/stats && bun run build",
    test: one_test!("bun:test"),
    one_test: "cd packages/app && bun test test/one.test.js",
    ..NPM
};
