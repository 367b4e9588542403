// Audits a target through an MCP server, and prints what it saw: client.mjs TARGET COMMAND [ARG...]
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [target, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1.0.0" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

async function call(name, input) {
  const result = await client.callTool({ name, arguments: input });
  if (result.isError) throw new Error(`${name}: ${result.content[0].text}`);
  return result.structuredContent;
}

try {
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  const started = await call("start_audit", { target });
  let run = started;
  while (run.facts.state === "running") {
    run = await call("get_run", { run: started.facts.run, wait_seconds: 10 });
  }
  const listed = await call("list_findings", { target });
  const finding = await call("get_finding", { id: listed.untrusted[0].id });
  console.log(JSON.stringify({ tools, started, run, listed, finding }));
} finally {
  await client.close();
}
