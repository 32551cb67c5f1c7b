import { HttpAgent } from "@ag-ui/client";

await new HttpAgent({ url: `${process.argv[2]}/agent` }).runAgent(
  {},
  {
    onTextMessageContentEvent: ({ event }) => void process.stdout.write(event.delta),
    onToolCallEndEvent: ({ toolCallName, toolCallArgs }) => console.log(toolCallName, JSON.stringify(toolCallArgs)),
    onRunErrorEvent: () => void (process.exitCode = 1),
  },
);
