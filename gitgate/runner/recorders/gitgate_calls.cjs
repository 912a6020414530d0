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
function watchLoads(log) {
  const session = connected();
  session.on("Debugger.scriptParsed", ({ params }) => {
    const file = log.quietly(() => fileOf(params.url));
    if (file) log.note("read", file);
  });
  ask(session, "Debugger.enable");
  ask(session, "Debugger.setSkipAllPauses", { skip: true });
}

// V8 has one set of counters, which reading resets. So a coverage tool's readings are shared.
class Counts {
  constructor(log) {
    this.log = log;
    this.modules = new Map(); // each file's functions by name, and whether any of that name ran
    this.state = "off"; // or "on", or "lent" while a coverage tool has yet to read them
    if (process.env.NODE_V8_COVERAGE) {
      this.state = "refused"; // Node.js itself reads them, on exit.
      return watchLoads(log);
    }
    this.session = connected();
    const counts = this;
    inspector.Session.prototype.post = function (method, ...rest) {
      const done = typeof rest.at(-1) === "function" ? rest.pop() : () => {};
      if (method === "Profiler.startPreciseCoverage") counts.state = "lent";
      if (method === "Profiler.stopPreciseCoverage") counts.state = "off";
      return post.call(this, method, rest[0], (error, answer) => {
        if (method === "Profiler.takePreciseCoverage" && answer) counts.add(answer, "on");
        done(error, answer);
      });
    };
  }

  start() {
    if (this.state !== "off") return;
    this.state = "on";
    ask(this.session, "Profiler.enable");
    ask(this.session, "Profiler.startPreciseCoverage", { callCount: true, detailed: false });
  }

  add({ result }, state) {
    this.state = state;
    for (const { url, functions } of result) {
      const file = this.log.quietly(() => fileOf(url));
      if (!file) continue;
      if (!this.modules.has(file)) this.modules.set(file, new Map());
      const names = this.modules.get(file);
      for (const { functionName, ranges } of functions) {
        const name = functionName.split(/[ .]/).at(-1);
        names.set(name, names.get(name) || ranges[0].count > 0);
      }
    }
  }

  // With `keeps`, the modules stay loaded for the next test file.
  note(keeps) {
    const answer = this.state === "on" && ask(this.session, "Profiler.takePreciseCoverage");
    if (answer) this.add(answer, "on");
    else if (this.state === "lent" || this.state === "on") {
      this.log.note("unseen", "", "a coverage tool holds V8's counters");
    }
    for (const [file, names] of this.modules) {
      const idle = [...names].filter(([name, ran]) => name && !ran).map(([name]) => name);
      this.log.note("module", file, idle.sort().join(" "));
    }
    if (!keeps) this.modules.clear();
  }
}

module.exports = { Counts, watchLoads };
