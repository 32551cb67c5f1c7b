// Compiled, never run: what the declarations must accept and refuse, through `require`.

import { createClient, startProxy, type Profile, type ProxyOptions } from "sse-chaos";

export const good: Profile = {
  seed: 42,
  rules: [
    { fault: "truncate", keep: "50%", end: "reset" },
    { fault: "inject", send: [{ data: "text" }, { data: { json: true } }, { comment: "hi" }] },
  ],
  sse: { delays: [{ urlPattern: "/chat/stream", delayMs: 750, probability: 1 }] },
  fixtures: [{ urlPattern: "/jobs", events: [{ event: "done", data: 1, waitMs: 5 }] }],
};

export const bad: Profile[] = [
  // @ts-expect-error: no such fault
  { rules: [{ fault: "dorp" }] },
  // @ts-expect-error: a rule needs its fault
  { rules: [{ probability: 1 }] },
  // @ts-expect-error: a delay needs delayMs
  { rules: [{ fault: "delay" }] },
  // @ts-expect-error: another fault's option
  { rules: [{ fault: "drop", delayMs: 1 }] },
  // @ts-expect-error: not a section of the grouped form
  { network: {} },
];

const scope = createClient().newScope();
void scope.trigger({ fault: "error", error: "overloaded" });
// @ts-expect-error: a drop cannot be triggered
void scope.trigger({ fault: "drop" });

const options: ProxyOptions = { upstream: ["http://localhost:3000"], controlPort: 0 };
void startProxy(options).then(({ client }) => client.scope().log({ type: "sse:drop" }));
// @ts-expect-error: not a filter of the log
void scope.log({ tpye: "sse:drop" });
