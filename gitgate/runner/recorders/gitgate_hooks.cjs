// How the recorders get between a caller and Node.js.
"use strict";

const PASSES_ON = /^node:(?!internal\/modules)|graceful-fs|gitgate_\w+\.cjs$/;

// The frames of the stack, innermost first, less those that only pass a call on.
function frames(limit) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, sites) => sites, stackTraceLimit: limit });
  const sites = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const isCaller = (site) => site.getFileName() && !PASSES_ON.test(site.getFileName());
  return Array.isArray(sites) ? sites.filter(isCaller) : [];
}

const callers = (limit) => frames(limit).map((site) => site.getFileName());

// Runs `before` ahead of each call, which keeps its name and its properties.
function precede(owner, name, before) {
  if (typeof owner[name] !== "function") return;
  owner[name] = new Proxy(owner[name], {
    apply: (target, self, words) => (before.apply(self, words), Reflect.apply(target, self, words)),
    construct: (target, words, made) => (before(...words), Reflect.construct(target, words, made)),
  });
}

module.exports = { callers, frames, precede };
