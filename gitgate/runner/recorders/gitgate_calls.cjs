// Notes the modules that a Node.js process loads, and which of their functions do not run.
"use strict";
const inspector = require("inspector");
const { ours } = require("./gitgate_log.cjs");

const { post } = inspector.Session.prototype;

function connected() {
  const session = new inspector.Session();
  session.connect();
  return session;
}

// In the process itself, the answer comes before `post` returns.
function ask(session, method, parameters = {}) {
  let answer;
  post.call(session, method, parameters, (_, result) => (answer = result));
  return answer;
}

function fileOf(url) {
  const isPath = url.startsWith("file:///") || url.startsWith("/");
  return isPath && !url.includes("/node_modules/.pnpm/") ? ours(url.replace(/[?#].*/, "")) : "";
}

// Each file counts whole, and at once.
function watchLoads(log, kind = "read") {
  const session = connected();
  session.on("Debugger.scriptParsed", ({ params: { url } }) => {
    const file = log.quietly(() => fileOf(url));
    if (file) log.note(kind, file);
  });
  ask(session, "Debugger.enable");
  ask(session, "Debugger.setSkipAllPauses", { skip: true });
}

// V8 has one set of counters, which reading resets. So a coverage tool's readings are shared.
class Counts {
  constructor(log) {
    this.log = log;
    this.modules = new Map(); // each file's functions by name, and whether any of that name ran
    this.loaded = new Set(); // the files whose top level ran
    this.quoted = new Set(); // the names of functions whose text was taken, perhaps to run elsewhere
    this.state = "off"; // or "on", "lent" while a coverage tool has yet to read them, or "returned"
    if (process.env.NODE_V8_COVERAGE) {
      this.state = "refused"; // Node.js itself reads them, on exit.
      watchLoads(log);
      return;
    }
    this.session = connected();
    const counts = this;
    inspector.Session.prototype.post = function (method, ...rest) {
      const done = typeof rest.at(-1) === "function" ? rest.pop() : () => {};
      if (/^Profiler\.(start|stop)PreciseCoverage$/.test(method)) {
        if (counts.state !== "returned") counts.take();
        counts.state = method.includes("start") ? "lent" : "off";
      }
      return post.call(this, method, rest[0], (error, answer) => {
        if (method === "Profiler.takePreciseCoverage" && answer) counts.add(answer, "returned");
        done(error, answer);
      });
    };
  }

  // Counting calls would switch off V8's optimiser. Without counts, it reports each function only
  // once until it is started again, though two test files may share the compiled function.
  start() {
    if (this.state === "on") this.take();
    else if (this.state !== "off") return;
    this.state = "on";
    ask(this.session, "Profiler.enable");
    ask(this.session, "Profiler.stopPreciseCoverage");
    ask(this.session, "Profiler.startPreciseCoverage", { callCount: false, detailed: false });
  }

  take() {
    if (this.state === "off") return;
    const answer = ask(this.session, "Profiler.takePreciseCoverage");
    if (answer) this.add(answer, this.state);
    else this.log.note("unseen", "", "a coverage tool holds V8's counters");
  }

  add({ result }, state) {
    this.state = state;
    for (const { url, functions } of result) {
      const file = this.log.quietly(() => fileOf(url));
      if (!file) continue;
      if (url.includes("?")) this.log.note("read", file); // as with `?raw`
      if (!this.modules.has(file)) this.modules.set(file, new Map());
      const names = this.modules.get(file);
      for (const { functionName, ranges } of functions) {
        const name = lastWord(functionName);
        const [{ count, startOffset }] = ranges;
        names.set(name, names.get(name) || count > 0);
        if (count && !startOffset) this.loaded.add(file);
      }
    }
  }

  watchQuotes(realm) {
    const { prototype } = realm.Function;
    prototype.toString = new Proxy(prototype.toString, {
      apply: (original, self) => {
        const name = self && Object.getOwnPropertyDescriptor(self, "name")?.value;
        if (typeof name === "string") this.quoted.add(lastWord(name));
        return Reflect.apply(original, self, []);
      },
    });
  }

  // With `keeps`, the modules stay loaded for the next test file.
  note(keeps) {
    if (this.state === "on") this.take();
    if (this.state === "lent") this.log.note("unseen", "", "a coverage tool holds V8's counters");
    for (const [file, names] of this.modules) {
      const all = [...names.keys()];
      const used = new Set([...all.filter((name) => names.get(name)), ...this.quoted].map(asWritten));
      const idle = all.filter((name) => name && !used.has(asWritten(name)));
      this.log.note("module", file, idle.sort().join(" "));
    }
    if (!keeps) this.forget();
  }

  // What is loaded outside any test file serves all of them.
  noteLoads() {
    if (this.state === "on") this.take();
    for (const file of this.loaded) this.log.note("kept", file);
    this.forget();
  }

  forget() {
    for (const found of [this.modules, this.loaded, this.quoted]) found.clear();
  }
}

const lastWord = (name) => name.split(/[ .]/).at(-1);
const asWritten = (name) => name.replace(/^_+|\$?\d+$/g, ""); // Compilers rename on a clash.

module.exports = { Counts, watchLoads };
