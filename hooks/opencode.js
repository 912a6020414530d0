// Installed by `gitgate init --agent opencode`. It passes OpenCode's events to `gitgate hook`.
import { spawn } from "node:child_process"

const [program, ...flags] = ["gitgate"]

// Resolves to gitgate's reply. Without gitgate there is none, so that nobody is locked out.
const ask = (event) =>
  new Promise((resolve) => {
    const child = spawn(program, [...flags, "hook", "opencode"])
    const said = { stdout: "", stderr: "" }
    for (const name in said) child[name].setEncoding("utf8").on("data", (text) => (said[name] += text))
    child.on("error", () => resolve({}))
    child.on("close", (code) => {
      const reply = code === 0 ? JSON.parse(said.stdout || "{}") : {}
      const refusal = code === 2 ? { permissionDecisionReason: said.stderr } : {}
      resolve({ ...reply, ...reply.hookSpecificOutput, ...refusal })
    })
    child.stdin.on("error", () => {}).end(JSON.stringify(event))
  })

export const Gitgate = async ({ client, directory }) => {
  const started = new Set()
  const continued = new Set() // the sessions whose turn gitgate has caused
  const interrupted = new Set()
  const tell = (name, session, fields) =>
    ask({ hook_event_name: name, session_id: session, cwd: directory, ...fields })
  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (started.has(sessionID)) return
      started.add(sessionID)
      const { additionalContext: text } = await tell("SessionStart", sessionID, {})
      const ids = { id: `${parts.at(-1)?.id ?? "prt_"}g`, sessionID, messageID: message.id }
      if (text) parts.push({ ...ids, type: "text", synthetic: true, text })
    },
    "tool.execute.before": async ({ sessionID, tool }, { args }) => {
      if (tool !== "bash") return
      const reply = await tell("PreToolUse", sessionID, { tool_name: tool, tool_input: args })
      if (reply.permissionDecisionReason) throw new Error(reply.permissionDecisionReason)
    },
    "tool.execute.after": async ({ sessionID, tool, args }, result) => {
      const reply = await tell("PostToolUse", sessionID, { tool_name: tool, tool_input: args })
      if (reply.additionalContext) result.output += `\n${reply.additionalContext}`
    },
    event: async ({ event }) => {
      const id = event.properties?.sessionID
      if (event.type === "session.error") interrupted.add(id)
      if (event.type !== "session.idle") return
      if ([continued.delete(id), interrupted.delete(id)].includes(true)) return
      if ((await client.session.get({ path: { id } })).data?.parentID) return // a subagent's
      const { reason: text } = await tell("Stop", id, {})
      if (!text) return
      continued.add(id)
      await client.session.promptAsync({ path: { id }, body: { parts: [{ type: "text", text }] } })
    },
  }
}
