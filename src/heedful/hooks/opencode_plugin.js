// Written by `heedful hook opencode --install`. It passes OpenCode's events to the hook.
import { spawn } from "node:child_process";

const COMMAND = null;

function hook(event) {
  return new Promise((resolve, reject) => {
    const child = spawn(COMMAND[0], COMMAND.slice(1), { stdio: ["pipe", "pipe", "ignore"] });
    const parts = [];
    child.stdout.on("data", (part) => parts.push(part));
    child.stdin.on("error", () => {});
    child.on("error", reject);
    child.on("close", (status) => {
      const text = Buffer.concat(parts).toString();
      try {
        if (status !== 0 && !text) throw new Error(`it ended with status ${status}`);
        resolve(text ? JSON.parse(text) : {});
      } catch (error) {
        reject(error);
      }
    });
    child.stdin.end(JSON.stringify(event));
  });
}

export const Heedful = async ({ client, directory }) => {
  const parents = new Map();
  const replies = new Map();

  async function send(name, id, fields) {
    // A sub-agent's calls belong to its parent's conversation, and its brief is not the user's.
    let root = id;
    for (;;) {
      if (!parents.has(root)) {
        parents.set(root, (await client.session.get({ path: { id: root } })).data?.parentID);
      }
      if (!parents.get(root)) break;
      root = parents.get(root);
    }
    if (root !== id && name === "Stop") return {};
    const from = { session_id: root, cwd: directory, agent_id: root === id ? undefined : id };
    const answer = await hook({ hook_event_name: name, ...from, ...fields });
    if (answer.systemMessage) {
      const body = { message: answer.systemMessage, variant: "warning", duration: 20000 };
      client.tui.showToast({ body }).catch(() => {});
    }
    return answer.hookSpecificOutput ?? {};
  }

  // Only a call is stopped when the hook fails.
  const report = (...given) => send(...given).catch(() => ({}));
  const callOf = (input, args) => ({
    tool_name: input.tool,
    tool_input: args,
    tool_use_id: input.callID,
  });

  return {
    "chat.message": async (input, output) => {
      const typed = output.parts.filter((part) => part.type === "text" && !part.synthetic);
      const prompt = typed.map((part) => part.text).join("\n");
      if (prompt) await report("UserPromptSubmit", input.sessionID, { prompt });
    },
    "tool.execute.before": async (input, output) => {
      const answer = await send("PreToolUse", input.sessionID, callOf(input, output.args)).catch(
        (error) => {
          throw new Error(`Heedful's hook failed, so the call was not run: ${error.message}.`);
        },
      );
      if (answer.permissionDecision) throw new Error(answer.permissionDecisionReason);
    },
    "tool.execute.after": async (input, output) => {
      const tool_response = { stdout: output?.output ?? "", exitCode: output?.metadata?.exit };
      const fields = { ...callOf(input, input.args), tool_response };
      const { additionalContext } = await report("PostToolUse", input.sessionID, fields);
      if (additionalContext && output) output.output = `${output.output ?? ""}\n\n${additionalContext}`;
    },
    "experimental.text.complete": async (input, output) => {
      replies.set(input.sessionID, output.text);
    },
    event: async ({ event }) => {
      if (event.type !== "session.idle") return;
      const id = event.properties.sessionID;
      const last_assistant_message = replies.get(id);
      replies.delete(id);
      await report("Stop", id, { last_assistant_message });
    },
  };
};
