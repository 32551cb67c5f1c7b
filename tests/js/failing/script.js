// `node script.js RUNNER close|exit N` drops letter N of three, and never calls removeChaos.

import { readInPage, lettersWithout } from "../../browser/harness/site.js";
import { RUNNERS } from "../browsers.js";

const [name, ending, onNth] = process.argv.slice(2);
const { adapter, launch } = RUNNERS.find((runner) => runner.name === name);
const browser = await launch();
const { page, goto, run } = await browser.open();
await adapter.injectChaos(page, lettersWithout(Number(onNth)));
await goto(`${process.env.SSE_CHAOS_URL}/chat`);
await run(readInPage, "/letters");

if (ending === "exit") process.exit(0);
await browser.close().catch((error) => console.log(`close threw: ${error.message}`));
