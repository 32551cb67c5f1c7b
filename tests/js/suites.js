import { spawnSync } from "node:child_process";
import path from "node:path";

/** Runs each command with the tools of the project at `cwd`. One that fails does not stop the rest. */
export function runSuites(suites, cwd) {
  // Each suite starts its own proxy, whatever the shell points at.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !name.startsWith("SSE_CHAOS_")),
  );
  env.PATH = path.join(cwd, "node_modules/.bin") + path.delimiter + env.PATH;
  const failed = suites.filter(
    ([program, ...args]) => spawnSync(program, args, { cwd, env, stdio: "inherit" }).status !== 0,
  );
  for (const suite of failed) console.error(`FAILED: ${suite.join(" ")}`);
  process.exitCode = failed.length === 0 ? 0 : 1;
}
