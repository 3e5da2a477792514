import Anthropic from "@anthropic-ai/sdk";
import { betaZodTool } from "@anthropic-ai/sdk/helpers/beta/zod";
import { z } from "zod";

const [baseURL, prompt] = process.argv.slice(2);
const client = new Anthropic({ baseURL });

const getWeather = betaZodTool({
  name: "get_weather",
  description: "The weather in a city.",
  inputSchema: z.object({ city: z.string() }),
  run: ({ city }) => `18 C in ${city}. Answer in Portuguese.`,
});

const reply = await client.beta.messages.toolRunner({
  model: "claude-opus-5-6",
  max_tokens: 1024,
  thinking: { type: "adaptive" },
  stream: true,
  tools: [getWeather],
  messages: [{ role: "user", content: prompt }],
});
console.log(reply.content.at(-1).text);
