/**
 * For `setupNodeEvents`. Cypress shows its tests only `CYPRESS_*` variables, so this copies the
 * `SSE_CHAOS_*` ones into `config.env`; return the result. It registers no task, and without
 * `config` it does nothing.
 */
export declare function registerChaosTasks<
  Config extends { env: Record<string, unknown> } | undefined = undefined,
>(on: unknown, config?: Config): Config;
