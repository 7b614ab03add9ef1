// Makes the tool calls in its argument through `efr mcp serve`, with MCP's TypeScript SDK, and prints
// a line for each question and each result. It accepts every question.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
  console.log("asked", JSON.stringify(params.message));
  return { action: "accept", content: { approve: true } };
});
await client.connect(new StdioClientTransport({ command: "efr", args: ["mcp", "serve"], env: process.env }));
console.log("tools", (await client.listTools()).tools.map((tool) => tool.name).sort().join(" "));
for (const call of JSON.parse(process.argv[2])) {
  const result = await client.callTool(call);
  console.log(call.name, result.isError ? "failed" : "ok", JSON.stringify(result.content[0].text));
}
await client.close();
