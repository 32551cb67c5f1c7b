/**
 * For `setupNodeEvents`. Cypress shows its tests only `CYPRESS_*` variables, so this copies the
 * `SSE_CHAOS_*` ones into `config.env`; return the result. It also registers the task that prints
 * warnings in the terminal. Without `config` it can do neither, and says so.
 */
export declare function registerChaosTasks<
  Config extends { env: Record<string, unknown> } | undefined = undefined,
>(on: unknown, config?: Config): Config;
