// Runs tool calls past `heedful serve`. It needs nothing but fetch.

type Arguments = Record<string, unknown>;
export type Tools = Record<string, (args: any) => Promise<unknown>>;
type Answer = {
  decision: "allow" | "deny" | "held" | "lookup";
  reason: string;
  arguments: Arguments;
  lookup: { tool: string; arguments: Arguments };
};

export function guarded(server: string, token: string, conversation: string, tools: Tools) {
  // Any request may be sent again. If the guard stays out of reach, this throws and no tool runs.
  async function post(route: string, body: object): Promise<Answer> {
    for (let tries = 0; ; tries++) {
      const response = await fetch(`${server}/v1/${route}`, {
        method: "POST",
        headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
        body: JSON.stringify({ conversation, ...body }),
      }).catch(() => undefined);
      if (response?.ok) return (await response.json()) as Answer;
      if (tries === 5 || (response && response.status < 500)) {
        throw new Error(`Heedful: ${(await response?.text()) ?? "no answer"}`);
      }
      await new Promise((resume) => setTimeout(resume, 100 * 2 ** tries));
    }
  }

  // Gives what the model is to be told. `id` is the model's id for the call.
  return async function call(id: string, tool: string, args: Arguments): Promise<unknown> {
    const lookups: object[] = [];
    for (;;) {
      const answer = await post("before", { id, tool, arguments: args, lookups });
      if (answer.decision === "allow") {
        // A tool refuses by returning "Error: …". If it throws, it may have acted, so the outcome
        // is left unknown.
        const result = (await tools[tool](answer.arguments)) ?? null;
        await post("after", { id, result }).catch(console.error);
        return result;
      }
      if (answer.decision !== "lookup") return answer.reason;
      const read = answer.lookup;
      lookups.push({ ...read, result: (await tools[read.tool](read.arguments)) ?? null });
    }
  };
}
