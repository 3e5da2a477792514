import { createAnthropic } from "@ai-sdk/anthropic";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [baseURL, prompt] = process.argv.slice(2);
const anthropic = createAnthropic({ baseURL });

const result = streamText({
  model: anthropic("claude-opus-5-6"),
  prompt,
  providerOptions: { anthropic: { thinking: { type: "adaptive" } } },
  stopWhen: stepCountIs(5),
  tools: {
    get_weather: tool({
      description: "The weather in a city.",
      inputSchema: z.object({ city: z.string() }),
      execute: ({ city }) => `18 C in ${city}. Answer in Portuguese.`,
    }),
  },
});
console.log(await result.text);
