// @ts-check
// Writes down how each test of node:test, Jest, Mocha or Vitest ends.
//
// Every Node.js that a check starts loads this first. It listens to the runners, since a reporter
// named on the command line would take the place of the project's own.
"use strict";

const { openSync, writeSync, realpathSync } = require("fs");
const Module = /** @type {any} */ (require("module"));
const path = require("path");
const { Readable } = require("stream");
const { fileURLToPath } = require("url");

/** @typedef {"Passed" | "Skipped" | "Failed" | "Errored" | "Broken"} Outcome */

const REPORTS = "SHEPHERD_TEST_REPORTS";
const folder = process.env[REPORTS];
const tree = process.env.SHEPHERD_TEST_TREE || "";
const { stringify } = JSON;
/** @type {{runner: unknown, file: number} | undefined} */
let held;
let hasRed = false;

/**
 * Takes the report for the outermost runner. Runners that its tests start find none to write to.
 * @param {unknown} runner
 * @returns {boolean} whether `runner` holds it
 */
function claim(runner) {
  if (!held && folder) {
    held = { runner, file: openSync(path.join(folder, "tests.jsonl"), "a") };
    delete process.env[REPORTS];
    const options = (process.env.NODE_OPTIONS || "").replace(/ ?--require "[^"]*\/shepherd\.cjs"/g, "");
    if (options) process.env.NODE_OPTIONS = options;
    else delete process.env.NODE_OPTIONS;
  }
  return held !== undefined && held.runner === runner;
}

/**
 * A fault of ours must not change how the tests end. It leaves them without a result, which is no pass.
 * @param {() => void} listen
 */
function quietly(listen) {
  try {
    listen();
  } catch {}
}

/**
 * @param {string | undefined} file
 * @param {string[]} titles
 * @param {Outcome} outcome
 * @param {string} [detail]
 */
function add(file, titles, outcome, detail = "") {
  if (!held) return;
  const place = file && path.relative(tree, file.startsWith("file:") ? fileURLToPath(file) : file);
  const name = [place, ...titles].filter(Boolean).join(" > ");
  hasRed = hasRed || (outcome !== "Passed" && outcome !== "Skipped");
  // JSON can spell half of a surrogate pair, which is not text.
  const [whole, told] = [name, detail].map((text) => Buffer.from(text).toString());
  writeSync(held.file, `${stringify({ process: process.pid, name: whole, outcome, detail: told })}\n`);
}

/**
 * @param {any} error
 * @returns {string}
 */
function told(error, depth = 0) {
  if (!error || typeof error !== "object") return String(error);
  const [stack, message] = [String(error.stack || ""), String(error.message || "")];
  const text = stack.includes(message) ? stack : `${message}\n${stack}`;
  return error.cause && depth < 5 ? `${text}\n${told(error.cause, depth + 1)}` : text;
}

/**
 * @param {any} error
 * @returns {Outcome}
 */
function thrown(error) {
  const { name, code, message, matcherResult } = error || {};
  // Some libraries, such as supertest, assert with a plain Error.
  const isPlainAssertion = name === "Error" && String(message).startsWith("expected ");
  const isAssertion = /Assert/.test(name) || code === "ERR_ASSERTION" || matcherResult || isPlainAssertion;
  return isAssertion ? "Failed" : "Errored";
}

/** node:test sends its events through a stream that it does not export. */
function watchNodeTest() {
  const isWorker = Boolean(process.env.NODE_TEST_CONTEXT);
  const isIsolated = !process.execArgv.some((flag) => /test-isolation=none/.test(flag));
  // Its workers report for themselves.
  if (process.execArgv.includes("--test") && isIsolated && !isWorker) return;
  /** @type {string[]} */
  const titles = [];
  /** @type {(type: string, data: any) => void} */
  const hear = (type, { name, nesting, file, skip, todo, details = {} }) => {
    if (!claim("node:test")) return;
    if (type === "test:start") titles.splice(nesting, Infinity, name);
    if (type !== "test:pass" && type !== "test:fail") return;
    const { error } = details;
    const why = error && error.failureType;
    const place = (!isWorker && file) || process.argv[1];
    const names = [...titles.slice(0, nesting), name];
    if (details.type === "suite" && (!error || why === "subtestsFailed")) return;
    if (skip || todo) return add(place, names, "Skipped");
    // Its own body held, and the subtest that did not has a result of its own.
    if (why === "subtestsFailed") return add(place, names, "Skipped");
    if (!error) return add(place, names, "Passed");
    const cause = error.cause || error;
    const isBroken = details.type === "suite" || why === "hookFailed" || why === "cancelledByParent";
    add(place, names, isBroken ? "Broken" : thrown(cause), told(cause));
  };
  const { push } = Readable.prototype;
  Readable.prototype.push = function (/** @type {any} */ chunk, /** @type {any} */ encoding) {
    if (this.constructor && this.constructor.name === "TestsStream" && chunk) {
      quietly(() => hear(chunk.type, chunk.data));
    }
    return push.call(this, chunk, encoding);
  };
  if (!isWorker) return;
  quietly(() => claim("node:test"));
  let fatal = "";
  process.on("uncaughtExceptionMonitor", (error) => quietly(() => (fatal = told(error))));
  // Node.js sets the exit code, and reports the last tests, in listeners that come after ours.
  const { emit } = /** @type {any} */ (process);
  /** @type {any} */ (process).emit = function (/** @type {any[]} */ ...event) {
    const result = emit.apply(this, event);
    if (event[0] === "exit" && (event[1] || process.exitCode) && !hasRed) {
      quietly(() => add(process.argv[1], [], "Broken", fatal));
    }
    return result;
  };
}

/**
 * Jest sums up each file's results with these two functions, in its main process.
 * @param {any} exported
 */
function watchedJest(exported) {
  /** @type {(file: any) => void} */
  const hear = ({ testFilePath, testResults, testExecError, failureMessage }) => {
    if (testExecError) add(testFilePath, [], "Broken", failureMessage || told(testExecError));
    for (const { ancestorTitles, title, status, failureMessages, failureDetails } of testResults) {
      const titles = [...ancestorTitles, title];
      if (status !== "failed") {
        add(testFilePath, titles, status === "passed" ? "Passed" : "Skipped");
        continue;
      }
      const [first = ""] = failureMessages;
      const isAssertion = /^(Error: )?(expect(ed |[.(])|assert[.(]|AssertionError)/.test(
        require("node:util").stripVTControlCharacters(first),
      );
      const inBody = isAssertion ? "Failed" : thrown((failureDetails || [])[0]);
      const isInHook = /_callCircusHook|for a hook/.test(first);
      add(testFilePath, titles, isInHook ? "Broken" : inBody, failureMessages.join("\n"));
    }
  };
  return {
    __esModule: true,
    ...exported,
    makeEmptyAggregatedTestResult() {
      quietly(() => claim("jest"));
      return exported.makeEmptyAggregatedTestResult();
    },
    addResult(/** @type {unknown} */ all, /** @type {unknown} */ file) {
      quietly(() => claim("jest") && hear(file));
      return exported.addResult(all, file);
    },
  };
}

/** @param {any} Mocha */
function watchMocha(Mocha) {
  /** @type {(test: any, outcome: Outcome, error?: unknown) => void} */
  const hear = (test, outcome, error) =>
    add(test.file || (test.parent || {}).file, test.titlePath(), outcome, error ? told(error) : "");
  const { run } = Mocha.prototype;
  Mocha.prototype.run = function (/** @type {unknown[]} */ ...given) {
    let isOurs = false;
    quietly(() => (isOurs = claim(this)));
    const runner = run.apply(this, given);
    // The first test starts in a later turn of the event loop.
    if (isOurs) {
      runner.on("pass", (/** @type {any} */ test) => quietly(() => hear(test, "Passed")));
      runner.on("pending", (/** @type {any} */ test) => quietly(() => hear(test, "Skipped")));
      runner.on("fail", (/** @type {any} */ test, /** @type {unknown} */ error) =>
        quietly(() => hear(test, test.type === "hook" ? "Broken" : thrown(error), error)),
      );
    }
    return runner;
  };
}

function watchRequires() {
  const seen = new WeakSet();
  const load = Module._load;
  Module._load = function (/** @type {string} */ request) {
    const exported = load.apply(this, arguments);
    if (request === "@jest/test-result" && exported.addResult) return watchedJest(exported);
    if (/(^|\/)mocha(\.c?js)?$/.test(request) && typeof exported === "function") {
      if (exported.name === "Mocha" && !seen.has(exported)) watchMocha(exported);
      seen.add(exported);
    }
    return exported;
  };
}

/**
 * @param {any} task a file, a suite or a test
 * @param {string} file
 * @param {string[]} titles
 */
function addVitestTask(task, file, titles) {
  const { state, errors = [], hooks = {} } = task.result || {};
  const detail = errors.map((/** @type {unknown} */ error) => told(error)).join("\n");
  if (task.tasks) {
    if (errors.length) add(file, titles, "Broken", detail);
    for (const inner of task.tasks) addVitestTask(inner, file, [...titles, inner.name]);
  } else if (state === "fail") {
    // A hook that threw is left as running.
    const isInHook = Object.values(hooks).some((hook) => hook !== "pass");
    const isMismatch = errors[0] && "expected" in errors[0] && "actual" in errors[0];
    add(file, titles, isInHook ? "Broken" : isMismatch ? "Failed" : thrown(errors[0]), detail);
  } else {
    add(file, titles, state === "pass" ? "Passed" : "Skipped");
  }
}

/**
 * Vitest does not export the class that calls its reporters, so its module hands it over.
 * @param {string} url
 * @param {any} loaded
 */
function handingOver(url, loaded) {
  const source = url.includes("/vitest/dist/") && loaded.source ? Buffer.from(loaded.source).toString() : "";
  if (!/^(class Vitest |(var|let|const) Vitest = class)/m.test(source)) return loaded;
  return { ...loaded, source: `${source}\n;globalThis[Symbol.for("shepherd.vitest")]?.(Vitest);` };
}

function watchVitest() {
  /** @type {any} */ (globalThis)[Symbol.for("shepherd.vitest")] = (/** @type {any} */ Vitest) => {
    const { report } = Vitest.prototype;
    let isWritten = false;
    Vitest.prototype.report = function (/** @type {string} */ event) {
      quietly(() => {
        if (!claim(this) || isWritten || (event !== "onFinished" && event !== "onTestRunEnd")) return;
        isWritten = true;
        for (const file of this.state.getFiles()) {
          addVitestTask(file, file.filepath, file.projectName ? [`[${file.projectName}]`] : []);
        }
      });
      return report.apply(this, arguments);
    };
  };
  if (Module.registerHooks) {
    /** @type {(url: string, context: unknown, next: Function) => unknown} */
    const load = (url, context, next) => handingOver(url, next(url, context));
    Module.registerHooks({ load });
  } else {
    const loader = `${handingOver}; export const load = async (u, c, next) => handingOver(u, await next(u, c));`;
    Module.register(`data:text/javascript,${encodeURIComponent(loader)}`);
  }
}

if (folder && require("worker_threads").isMainThread) {
  quietly(watchNodeTest);
  quietly(watchRequires);
  quietly(() => /\/vitest\/(vitest\.mjs|dist\/cli\.js)$/.test(realpathSync(process.argv[1])) && watchVitest());
}
