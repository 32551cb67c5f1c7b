import type { ChaosScope, ProfileSource, ProfileStatus, SeedOption, StrictOption } from "./index";

/** The `chaos` fixture. `Options` is what a runner adds to the options of `inject`. */
export interface Fixture<Options = unknown> extends ChaosScope {
  inject(
    profile: ProfileSource,
    options?: Options & SeedOption & StrictOption,
  ): Promise<ProfileStatus>;
  /** What `forwardEnv` resolves to. Reading it throws if the proxy is not in forward mode. */
  readonly env: Record<string, string>;
  /** `log` under chaos-maker's name. */
  getLog: ChaosScope["log"];
}
